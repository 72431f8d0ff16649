// The target's share of counters that count all that a CPU does: the sum of what each gained while
// a thread of the target had that CPU. This is plain C.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TALLY_LIMIT 32
#define TALLY_CPU_LIMIT 2048

// As the kernel's bpf_perf_event_value.
struct tally {
    uint64_t count, enabled_ns, running_ns;
};

// One CPU's.
struct tallies {
    uint32_t is_on; // the target has it
    uint32_t known; // a bit for each counter whose `last` holds
    struct tally last[TALLY_LIMIT], sum[TALLY_LIMIT];
};

// Takes a reading of one counter, or NULL if it could not be read. All are read before `is_on`
// changes.
static inline void tallies_read(struct tallies *cpu, uint32_t index, const struct tally *now)
{
    uint32_t bit = 1U << index;
    struct tally *last = &cpu->last[index], *sum = &cpu->sum[index];
    if (!now) {
        cpu->known &= ~bit;
        return;
    }
    if (cpu->is_on && cpu->known & bit) {
        sum->count += now->count - last->count;
        sum->enabled_ns += now->enabled_ns - last->enabled_ns;
        sum->running_ns += now->running_ns - last->running_ns;
    }
    *last = *now;
    cpu->known |= bit;
}
