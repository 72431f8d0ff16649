#include "profiler/events/stack_ends.h"

#define SLOTS 1024 // threads that share one put each other out
#define SAMPLES_TO_AGREE 8
#define DOUBT_FACTOR 16
#define OUTERMOST_FRAME_BYTES 256
#define ADDRESS_BITS 48

struct witness {
    pid_t tid;
    uint64_t entry_sp;
    int64_t samples, needed; // in a row with that entry_sp, and how many it takes
};

struct stack_ends {
    struct witness witnesses[SLOTS];
    uint64_t believed[SLOTS]; // a claim or 0; atomic
};

// One word holds an address and the part of the tid that the slot does not tell.
static uint64_t make_claim(pid_t tid, uint64_t address)
{
    return (uint64_t)((uint32_t)tid / SLOTS) << ADDRESS_BITS | address;
}

struct stack_ends *stack_ends_new(void)
{
    return g_new0(struct stack_ends, 1);
}

void stack_ends_learn(struct stack_ends *ends, pid_t tid, uint64_t entry_sp)
{
    uint32_t slot = (uint32_t)tid % SLOTS;
    struct witness *witness = &ends->witnesses[slot];
    bool believed = witness->samples >= witness->needed;
    bool same_thread = witness->tid == tid;
    if (!same_thread)
        *witness = (struct witness){tid, .needed = SAMPLES_TO_AGREE};
    if (!same_thread || entry_sp != witness->entry_sp) {
        if (same_thread && believed)
            witness->needed *= DOUBT_FACTOR;
        witness->entry_sp = entry_sp;
        witness->samples = 0;
        __atomic_store_n(&ends->believed[slot], 0, __ATOMIC_RELAXED);
    }
    if (entry_sp && entry_sp >> ADDRESS_BITS == 0 && ++witness->samples == witness->needed)
        __atomic_store_n(&ends->believed[slot], make_claim(tid, entry_sp), __ATOMIC_RELAXED);
}

void stack_ends_trim(const struct stack_ends *ends, struct capture *capture)
{
    uint64_t claim =
        __atomic_load_n(&ends->believed[(uint32_t)capture->tid % SLOTS], __ATOMIC_RELAXED);
    // It is huge for another thread's claim, and for a stack pointer beyond the end.
    uint64_t used_bytes = claim - make_claim(capture->tid, capture->registers.value[arch.sp]);
    if (claim && used_bytes < capture->stack_bytes)
        capture->stack_bytes = MIN(capture->stack_bytes, used_bytes + OUTERMOST_FRAME_BYTES);
}
