#include "profiler/runtimes/go/semaphores.h"

#include "profiler/host/remote.h"

#define WORD 8

// 1.26 made a waiter's address a pair: a pointer, and the same as a number.
static const struct go_version versions[] = {{18, 25, 24, 64}, {26, 26, 32, 72}};

// The same in all of them: the start of a sudog, of a g, and a bucket of the table.
enum { WAITER_GOROUTINE, WAITER_LOWER, WAITER_WORDS = 10 };
struct goroutine {
    uint64_t stack_low, stack_high, unused[5], sp, pc;
};
struct bucket {
    uint64_t lock, first;
    uint32_t count;
};

const struct go_version *go_version_find(const char *name)
{
    int64_t minor = g_str_has_prefix(name, "go1.") ? g_ascii_strtoll(name + 4, NULL, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
        if (minor >= versions[i].first_minor && minor <= versions[i].last_minor)
            return &versions[i];
    return NULL;
}

bool semaphores_read(const struct semaphores *semaphores,
                     struct semaphore_bucket buckets[SEMAPHORE_BUCKETS])
{
    size_t size = SEMAPHORE_BUCKETS * semaphores->bucket_bytes;
    g_autofree uint8_t *table = g_malloc(size);
    if (!remote_read_memory(semaphores->pid, semaphores->table, table, size))
        return false;
    for (size_t i = 0; i < SEMAPHORE_BUCKETS; i++) {
        struct bucket bucket;
        memcpy(&bucket, table + i * semaphores->bucket_bytes, sizeof bucket);
        buckets[i] = (struct semaphore_bucket){bucket.first, bucket.count};
    }
    return true;
}

bool semaphores_read_waiter(const struct semaphores *semaphores, uint64_t address,
                            struct go_waiter *waiter)
{
    uint64_t words[WAITER_WORDS];
    if (!remote_read_memory(semaphores->pid, address, words, sizeof words))
        return false;
    *waiter = (struct go_waiter){words[WAITER_GOROUTINE],
                                 words[semaphores->version->address / WORD],
                                 words[semaphores->version->next_waiter / WORD],
                                 {words[WAITER_LOWER], words[WAITER_LOWER + 1]}};
    return waiter->goroutine && waiter->semaphore;
}

// A goroutine's saved stack pointer is cleared as it is resumed.
bool semaphores_read_stack(const struct semaphores *semaphores, const struct go_waiter *waiter,
                           uint8_t stack[GOROUTINE_STACK_BYTES], struct capture *capture)
{
    struct goroutine before, after;
    pid_t pid = semaphores->pid;
    if (!remote_read_memory(pid, waiter->goroutine, &before, sizeof before) ||
        before.sp <= before.stack_low || before.sp >= before.stack_high)
        return false;
    capture->stack = stack;
    capture->stack_bytes = MIN(before.stack_high - before.sp, GOROUTINE_STACK_BYTES);
    capture->ip = capture->registers.value[arch.pc] = before.pc;
    capture->registers.value[arch.sp] = before.sp;
    capture->registers.known = REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp);
    return remote_read_memory(pid, before.sp, stack, capture->stack_bytes) &&
           remote_read_memory(pid, waiter->goroutine, &after, sizeof after) &&
           after.sp == before.sp && after.pc == before.pc;
}
