#include "profiler/stacks/spin/futex.h"

#include "profiler/stacks/spin/loop.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define LOCK_PI2 13 // since Linux 5.14

// The constant that the code before `pc` last puts in a register; -1 if that cannot be told.
static int64_t constant_before(const GPtrArray *function, uint64_t pc, int number)
{
    for (guint i = function->len; i-- > 0;) {
        const struct instruction *instruction = function->pdata[i];
        if (instruction_end(instruction) >= pc || !(instruction->clobbers & REGISTER_BIT(number)))
            continue;
        const struct machine_operand *from = &instruction->from;
        if (instruction->operation == OP_XOR && from->base == number)
            return 0;
        if (instruction->operation != OP_MOVE || from->kind == OPERAND_MEMORY ||
            (from->kind == OPERAND_REGISTER && from->base == NO_REGISTER))
            return -1;
        if (from->kind == OPERAND_CONSTANT)
            return from->constant;
        number = (uint8_t)from->base;
    }
    return -1;
}

static bool mentions_futex(const GPtrArray *function)
{
    for (guint i = 0; i < function->len; i++) {
        const struct instruction *instruction = function->pdata[i];
        if ((instruction->operation == OP_MOVE && instruction->from.kind == OPERAND_CONSTANT &&
             instruction->from.constant == SYS_futex) ||
            (instruction->operation == OP_PUSH && instruction->to.kind == OPERAND_CONSTANT &&
             instruction->to.constant == SYS_futex))
            return true;
    }
    return false;
}

int syscall_number(struct listing *listing, const struct capture *capture,
                   const struct trace *trace)
{
    uint64_t pc = capture->registers.value[arch.pc];
    const struct instruction *before = listing_at(listing, pc - syscall_bytes);
    if (before->operation != OP_SYSCALL || instruction_end(before) != pc)
        return -1;
    g_autoptr(GPtrArray) function = listing_function(listing, before->address);
    int64_t number = constant_before(function, pc, result_register);
    if (number == SYS_nanosleep || number == SYS_clock_nanosleep)
        return SYS_nanosleep;
    if (number >= 0)
        return number == SYS_futex || number == SYS_sched_yield ? (int)number : SYSCALL_OTHER;
    if (mentions_futex(function))
        return SYS_futex;

    // A wrapper is given the number: syscall() as its first argument, and others further up.
    for (size_t i = trace->first_user + 1; i < MIN(trace->count, trace->first_user + 3); i++) {
        g_autoptr(GPtrArray) caller = listing_function(listing, trace->frames[i].pc - 1);
        if (constant_before(caller, trace->frames[i].pc, arch.call_arguments[0]) == SYS_sched_yield)
            return SYS_sched_yield;
        if (mentions_futex(caller))
            return SYS_futex;
    }
    return SYSCALL_OTHER;
}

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
    bool waits =
        command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || inherits_priority(command);
    return waits && capture->registers.known & REGISTER_BIT(arch.syscall_arguments[0]) &&
                   word % sizeof(uint32_t) == 0
               ? word
               : 0;
}

bool futex_has_timeout(const struct capture *capture)
{
    return capture->registers.value[arch.syscall_arguments[3]] != 0;
}

enum rwlock_call rwlock_call_of(const struct trace *trace)
{
    for (size_t i = trace->first_user; i < MIN(trace->count, trace->first_user + 4); i++) {
        const struct mapping *mapping = trace->frames[i].mapping;
        struct binary_symbol function;
        if (mapping && mapping->binary &&
            binary_function_at(mapping->binary, trace->frames[i].pc - 1 - mapping->bias,
                               &function) &&
            function.name && strstr(function.name, "pthread_rwlock_"))
            return strstr(function.name, "unlock") ? RWLOCK_UNLOCK : RWLOCK_LOCK;
    }
    return RWLOCK_NONE;
}

uint64_t rwlock_of_futex(uint64_t word)
{
    return word / 8 * 8 - 8; // those words are at 8 and 12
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

bool futex_is_lock(struct listing *listing, const struct capture *capture,
                   const struct trace *trace)
{
    uint64_t word = futex_waited_on(capture);
    struct machine start;
    machine_start(&start, listing, capture);
    start.registers[result_register] = value_known(0);
    if (inherits_priority(futex_command(capture)) || retries_a_lock(&start, word))
        return true;
    // A thread that was read while it slept has no frame pointer, and unoptimised code needs one.
    for (size_t i = trace->first_user + 1;
         !start.registers[arch.fp].known && i < MIN(trace->count, trace->first_user + 3); i++) {
        uint64_t frame = frame_returning_to(&start, trace->frames[i].pc);
        if (frame) {
            start.registers[arch.fp] = value_known(frame);
            return retries_a_lock(&start, word);
        }
    }
    return false;
}
