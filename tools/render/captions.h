// The sentences that stand by a section's tables, in the text and on the page alike. Each is made
// from the JSON that its argument names, and is freed with g_free.
#pragma once

#include "tools/render/values.h"

// Each kind of time, for a reader who has not met its name: "stw (all stopped)".
extern const char *const caption_kinds[KIND_COUNT];

// "Pauses (exact): 39, for 840 ms in all; median 20.0 ms, p99 77.7 ms, longest 77.7 ms"
char *caption_pauses(const json_t *pauses);
// "young; waited for thread 41, asleep"; may be empty.
char *caption_pause(const json_t *pause);

// "Convoy on table at 0x1040 (spin): 6.00 s wasted in 1 episode"
char *caption_convoy(const json_t *convoy);
// "held in", or "likely held in". It is not freed.
const char *caption_holders(const json_t *convoy);

// Latency and traffic, and why the verdict is unknown if it is.
char *caption_memory(const json_t *memory);

// The samples, what they lack, and what they cost.
char *caption_recording(const json_t *recording);
