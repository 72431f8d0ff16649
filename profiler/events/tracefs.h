// The kernel's tracepoints, and uprobes defined as tracepoints. An event is named "group/name".
//
// This is the only way in which we place a uprobe. The other, the uprobe PMU, cannot follow new
// threads: with `inherit` set, it makes the target's own clone and fork fail with EFAULT.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct tracefs;

// Uses the system's mount, or else makes a detached one that ends with this process. Removes the
// uprobes that dead recorders left. Fails with STALL_ERROR_PERMISSION or STALL_ERROR_UNSUPPORTED.
// Several may be open at once.
struct tracefs *tracefs_open(GError **error);
// Removes the uprobes that were added through it: close their listeners first.
void tracefs_free(struct tracefs *tracefs);
typedef struct tracefs Tracefs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracefs, tracefs_free)

// The `config` of a PERF_TYPE_TRACEPOINT event. STALL_ERROR_UNSUPPORTED if the kernel lacks it.
bool tracefs_event_id(struct tracefs *tracefs, const char *event, uint64_t *id, GError **error);

// Where a field lies in an event's raw record, in bytes.
struct tracefs_field {
    size_t offset, size;
};

bool tracefs_event_field(struct tracefs *tracefs, const char *event, const char *name,
                         struct tracefs_field *field, GError **error);

// Reads a field of 1, 2, 4 or 8 bytes, zero-extended. False if the record is too short.
bool tracefs_field_read(struct tracefs_field field, const uint8_t *raw, size_t raw_bytes,
                        uint64_t *value);

struct tracefs_uprobe {
    uint64_t offset;           // of an instruction's first byte, in the file
    uint64_t semaphore_offset; // of a USDT semaphore, in the file; 0 for none
    const char *fields;        // what to fetch, as the kernel spells it: "sp=%sp:u64"
};

// Defines one event that fires at each of `probes` in the open file `fd`, and returns its name,
// which the tracefs owns. The probes' fields agree in names and types. Nothing is placed in any
// process until the event is opened. There is no way to ask for a return probe: it rewrites the
// return address, which kills Go programs and C++ programs that throw.
const char *tracefs_add_uprobes(struct tracefs *tracefs, int fd,
                                const struct tracefs_uprobe *probes, size_t count, GError **error);
// Removes such an event, whose listeners are closed, and frees its name.
void tracefs_remove_uprobes(struct tracefs *tracefs, const char *event);
