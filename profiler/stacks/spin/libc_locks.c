#include "profiler/stacks/spin/libc_locks.h"

#define LAST_SIMPLE_KIND 3 // glibc's PTHREAD_MUTEX_ADAPTIVE_NP
#define RWLOCK_FRAMES 4    // from the futex call up to the lock's own function

enum rwlock_call libc_rwlock_call(const struct trace *trace)
{
    for (size_t i = trace->first_user; i < MIN(trace->count, trace->first_user + RWLOCK_FRAMES);
         i++) {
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

// glibc's words at 8 and 12 hold two bits. A sleep on a greater value is on the first word: that of
// a reader who gives way to a writer, and every sleep of musl's.
uint64_t libc_rwlock_of_futex(uint64_t word, uint32_t value)
{
    return value <= 3 ? word / 8 * 8 - 8 : word;
}

bool libc_checks_kind(struct disassembly *disassembly, const struct instruction *instruction)
{
    if (instruction->operation != OP_COMPARE || instruction->to.kind != OPERAND_REGISTER ||
        instruction->from.kind != OPERAND_CONSTANT ||
        instruction->from.constant != LAST_SIMPLE_KIND)
        return false;
    const char *name = disassembly_name(disassembly, instruction->address);
    return name && strstr(name, "pthread_mutex_trylock");
}

bool libc_tries_a_lock(struct disassembly *disassembly, const struct instruction *call)
{
    const char *name = disassembly_callee(disassembly, call);
    return name && (strstr(name, "pthread_mutex_trylock") || strstr(name, "pthread_spin_trylock"));
}
