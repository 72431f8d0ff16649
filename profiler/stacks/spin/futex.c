#include "profiler/stacks/spin/futex.h"

#include "profiler/stacks/spin/loop.h"

#include <linux/futex.h>

#define LOCK_PI2 13      // since Linux 5.14
#define ERROR_LIMIT 4095 // a system call returns no greater error
#define CALLER_FRAMES 2  // that may be the first to need a frame pointer

static uint64_t futex_command(const struct capture *capture)
{
    return (uint32_t)capture->registers.value[arch.syscall_arguments[1]] & (uint32_t)FUTEX_CMD_MASK;
}

static bool inherits_priority(uint64_t command)
{
    return command == FUTEX_LOCK_PI || command == LOCK_PI2;
}

uint64_t futex_waited_on(const struct capture *capture)
{
    uint64_t command = futex_command(capture);
    uint64_t word = capture->registers.value[arch.syscall_arguments[0]];
    // Where the result takes the word's register, a wait that has ended has 0 or an error there.
    if (word >= (uint64_t)-ERROR_LIMIT)
        return 0;
    bool waits =
        command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || inherits_priority(command);
    return waits && capture->registers.known & REGISTER_BIT(arch.syscall_arguments[0]) &&
                   word % sizeof(uint32_t) == 0
               ? word
               : 0;
}

uint32_t futex_expected_value(const struct capture *capture)
{
    return (uint32_t)capture->registers.value[arch.syscall_arguments[2]];
}

bool futex_has_timeout(const struct capture *capture)
{
    return capture->registers.value[arch.syscall_arguments[3]] != 0;
}

// An event or a semaphore may mark its word too, but looks before it does and compares as it does.
static bool retries_a_lock(const struct machine *start, uint64_t word)
{
    struct loop loop;
    if (!loop_find(start, &loop))
        return false;
    const struct machine *end = &loop.end;
    FOR_EACH_BIT(i, loop.contested)
    {
        const struct access *access = &end->accesses[i];
        if (access->address.known && access->address.bits != word)
            continue;
        bool leads = access->effect == EFFECT_TAKE && !(end->shared & ((UINT32_C(1) << i) - 1));
        if (loop.swaps || leads)
            return true;
    }
    return false;
}

// Where a frame pointer would point whose frame returns to `pc`; 0 if there is no such place.
static uint64_t frame_returning_to(const struct machine *machine, uint64_t pc)
{
    const uint8_t *found =
        machine->stack ? memmem(machine->stack, machine->stack_bytes, &pc, sizeof pc) : NULL;
    return found && found > machine->stack
               ? machine->stack_address + (uint64_t)(found - machine->stack) - sizeof pc
               : 0;
}

bool futex_is_lock(struct disassembly *disassembly, const struct capture *capture,
                   const struct trace *trace)
{
    uint64_t word = futex_waited_on(capture);
    struct machine start;
    machine_start(&start, disassembly, capture);
    start.registers[instruction_set.result_register] = value_known(0);
    if (inherits_priority(futex_command(capture)) || retries_a_lock(&start, word))
        return true;
    // A thread that was read while it slept has no frame pointer, and unoptimised code needs one.
    for (size_t i = trace->first_user + 1; !start.registers[arch.fp].known && i < trace->count &&
                                           i <= trace->first_user + CALLER_FRAMES;
         i++) {
        uint64_t frame = frame_returning_to(&start, trace->frames[i].pc);
        if (frame) {
            start.registers[arch.fp] = value_known(frame);
            return retries_a_lock(&start, word);
        }
    }
    return false;
}
