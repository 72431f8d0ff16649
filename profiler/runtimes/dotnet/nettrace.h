// Parses the stream that .NET's EventPipe sends (the nettrace format, versions 4 and 5). It works
// on plain bytes, which are untrusted, in pieces of any size.
#pragma once

#include "schema/error.h"

#include <stdint.h>

#define NETTRACE_PAYLOAD_BYTES 16

// An event of the runtime's own provider, Microsoft-Windows-DotNETRuntime.
struct nettrace_event {
    int64_t time_ns; // on the process's monotonic clock
    uint32_t id;
    uint64_t tid;                                 // in its own pid namespace
    uint32_t payload[NETTRACE_PAYLOAD_BYTES / 4]; // its first words; 0 past its end
    // If the runtime dropped events of this thread just before: how many, and the time of the last
    // that it kept. Drops with no later event come as an event of id 0.
    uint32_t dropped;
    int64_t dropped_since_ns;
};

struct nettrace;

// `deliver` gets the events in time order.
struct nettrace *nettrace_new(void (*deliver)(void *data, const struct nettrace_event *event),
                              void *data);
void nettrace_free(struct nettrace *nettrace);

// Takes the next bytes. After an error (STALL_ERROR_INPUT), feed it no more.
bool nettrace_feed(struct nettrace *nettrace, const uint8_t *bytes, size_t size, GError **error);

// The stream is in time order only between batches, so the newest events are held back. Call this
// to deliver them when it has ended or gone quiet.
void nettrace_flush(struct nettrace *nettrace);

// When the session began, on the events' clock; 0 until the stream has said.
int64_t nettrace_start_ns(const struct nettrace *nettrace);
// Whether the stream has ended in good order.
bool nettrace_is_complete(const struct nettrace *nettrace);
