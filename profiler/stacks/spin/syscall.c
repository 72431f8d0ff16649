#include "profiler/stacks/spin/syscall.h"

#include "profiler/stacks/spin/flow.h"

#define WRAPPER_FRAMES 2 // how far up a wrapper may be given the number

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

int syscall_number(struct disassembly *disassembly, const struct capture *capture,
                   const struct trace *trace)
{
    uint64_t pc = capture->registers.value[arch.pc];
    const struct registers *registers = &capture->registers;
    int link = instruction_set.syscall_link_register;
    int number_register = instruction_set.syscall_number_register;
    if (link != NO_REGISTER && registers->known & REGISTER_BIT(link) &&
        registers->value[link] != pc)
        return SYSCALL_NONE; // which spares reading the code
    const struct instruction *before =
        disassembly_at(disassembly, pc - instruction_set.syscall_bytes);
    if (before->operation != OP_SYSCALL || instruction_end(before) != pc)
        return SYSCALL_NONE;
    g_autoptr(GPtrArray) function = disassembly_function(disassembly, before->address);
    int64_t number = flow_constant_before(function, pc, number_register);
    if (number < 0 && number_register != instruction_set.result_register &&
        registers->known & REGISTER_BIT(number_register))
        number = (uint32_t)registers->value[number_register];
    if (number == SYS_nanosleep || number == SYS_clock_nanosleep)
        return SYS_nanosleep;
    if (number >= 0)
        return number == SYS_futex || number == SYS_sched_yield ? (int)number : SYSCALL_OTHER;
    if (mentions_futex(function))
        return SYS_futex;

    // A wrapper is given the number: syscall() as its first argument, and others further up.
    for (size_t i = trace->first_user + 1;
         i < trace->count && i <= trace->first_user + WRAPPER_FRAMES; i++) {
        g_autoptr(GPtrArray) caller = disassembly_function(disassembly, trace->frames[i].pc - 1);
        if (flow_constant_before(caller, trace->frames[i].pc, arch.call_arguments[0]) ==
            SYS_sched_yield)
            return SYS_sched_yield;
        if (mentions_futex(caller))
            return SYS_futex;
    }
    return SYSCALL_OTHER;
}
