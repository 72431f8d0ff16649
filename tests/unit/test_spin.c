// Judges loops in this very program, from made-up samples of them.
#include "profiler/stacks/spin/spin.h"

#include "schema/writer.h"

#include <glib/gstdio.h>
#include <unistd.h>

// Each case has a function `name` with the sample at `name_at`. The word is at %rdi, and another at
// %rsi.
#define CASE(name, before, after)                                                                  \
    extern const char name##_at[];                                                                 \
    __asm__(".text\n.type " #name ", @function\n" #name ":\n" before "\n" #name "_at:\n" after     \
            "\nret\n.size " #name ", . - " #name)

// clang-format off
CASE(exchange, "1: mov $1, %eax; xchg %eax, (%rdi)", "test %eax, %eax; jne 1b");
CASE(reads_first, "1: pause", "cmpl $0, (%rdi); jne 1b; mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(counts_down, "1: lock decl (%rdi)", "jne 2f; ret; 2: pause; cmpl $0, (%rdi); jg 1b; jmp 2b");
CASE(sets_a_bit, "1: pause", "lock btsl $0, (%rdi); jc 1b");
CASE(may_stop, "1: pause", "cmpl $0, (%rsi); jne 2f; mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b; 2:");
CASE(counts_rounds, "1: pause", "incq (%rsi); mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(reader, "1: pause", "mov (%rdi), %eax; test %eax, %eax; js 1b; lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi); jne 1b");
CASE(yields, "1: mov $24, %eax; syscall", "mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(ticket, "mov $1, %ecx; lock xadd %ecx, (%rsi); 1: pause", "cmp (%rdi), %ecx; jne 1b");
CASE(flag, "1: pause", "cmpl $0, (%rdi); je 1b");
CASE(barrier, "mov $1, %ecx; lock xadd %ecx, (%rsi); cmp $3, %ecx; je 2f; 1: pause", "cmp (%rdi), %edx; jne 1b; 2:");
CASE(takes_a_job, "1: pause", "xor %eax, %eax; xchg %eax, (%rdi); test %eax, %eax; je 1b");
CASE(queue, "1: pause", "mov (%rdi), %eax; cmp (%rsi), %eax; je 1b; lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi); jne 1b");
CASE(adds, "1: lock incl (%rdi)", "cmpl $0, (%rsi); je 1b");
CASE(updates, "1: lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi)", "jne 1b");
CASE(scans, "1: add $4, %rdi", "cmpl $0, (%rdi); je 1b");
CASE(walks, "1: mov (%rdi), %rdi", "cmpq $0, 8(%rdi); je 1b");
CASE(computes, "1: imul %rcx, %rax", "cmpl $0, (%rdi); je 1b");
CASE(holds, "1: mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b", "movl $0, (%rdi); jmp 1b");
CASE(never_ends, "1:", "jmp 1b");
CASE(garbage, "", ".byte 0x06, 0xff, 0xff");
// clang-format on

enum { RAX = 0, ZERO_FLAG = 1 << 6 };

static const struct example {
    const char *why, *pc;
    uint64_t rax, flags;
    enum wait want;
} examples[] = {
    {"an exchange that failed", exchange_at, 1, 0, WAIT_SPIN},
    {"an exchange that took the lock", exchange_at, 0, 0, WAIT_NONE},
    {"reading before the attempt", reads_first_at, 0, 0, WAIT_SPIN},
    {"a decrement that failed", counts_down_at, 0, 0, WAIT_SPIN},
    {"a decrement that took the lock", counts_down_at, 0, ZERO_FLAG, WAIT_NONE},
    {"a bit lock", sets_a_bit_at, 0, 0, WAIT_SPIN},
    {"a flag to stop beside the lock", may_stop_at, 0, 0, WAIT_SPIN},
    {"counting the rounds in memory", counts_rounds_at, 0, 0, WAIT_SPIN},
    {"a reader kept out by a writer", reader_at, 0, 0, WAIT_SPIN},
    {"yielding between attempts", yields_at, 0, 0, WAIT_YIELD},
    {"a ticket", ticket_at, 0, 0, WAIT_SPIN},
    {"a flag", flag_at, 0, 0, WAIT_POLL},
    {"a barrier", barrier_at, 0, 0, WAIT_POLL},
    {"a mailbox", takes_a_job_at, 0, 0, WAIT_POLL},
    {"an empty queue", queue_at, 0, 0, WAIT_POLL},
    {"an atomic counter", adds_at, 0, 0, WAIT_NONE},
    {"a counter by compare-and-swap", updates_at, 7, 0, WAIT_NONE},
    {"a scan", scans_at, 0, 0, WAIT_NONE},
    {"a list walk", walks_at, 0, 0, WAIT_NONE},
    {"arithmetic until told to stop", computes_at, 3, 0, WAIT_NONE},
    {"inside the critical section", holds_at, 0, 0, WAIT_NONE},
    {"a loop that tests nothing", never_ends_at, 0, 0, WAIT_NONE},
    {"no instruction", garbage_at, 0, 0, WAIT_NONE},
};

static struct spin judge(struct listing *listing, const struct example *example, const void *word)
{
    static const uint8_t stack[64];
    struct capture capture = {
        .registers.known = UINT64_MAX, .stack = stack, .stack_bytes = sizeof stack};
    uint64_t *registers = capture.registers.value;
    registers[arch.pc] = (uintptr_t)example->pc;
    registers[arch.sp] = (uintptr_t)&capture;
    registers[arch.flags] = example->flags;
    registers[RAX] = example->rax;
    registers[arch.call_arguments[0]] = (uintptr_t)word;
    registers[arch.call_arguments[1]] = (uintptr_t)word + 64;
    const struct trace trace = {.frames = &(struct trace_frame){registers[arch.pc]}, .count = 1};
    struct spins *spins = spins_new(listing);
    struct spin spin = spins_judge(spins, &capture, &trace);
    spins_free(spins);
    return spin;
}

static void test_loops(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "unused.db", NULL);
    struct writer *writer = writer_create(path, "record", false, NULL);
    struct dictionary *dictionary = dictionary_new(writer);
    struct stacks *stacks = stacks_new(writer, dictionary, CALL_GRAPH_AUTO);
    struct space *space = space_new(stacks, getpid(), 1);
    space_read_maps(space, NULL, NULL);
    struct decoder *decoder = decoder_new();
    struct listing *listing = listing_new(decoder, space);
    listing_follow(listing, getpid(), 1);

    static uint64_t words[16];
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_test_message("%s", examples[i].why);
        struct spin spin = judge(listing, &examples[i], words);
        g_assert_cmpint(spin.wait, ==, examples[i].want);
        g_assert_cmphex(spin.address, ==, spin.wait == WAIT_NONE ? 0 : (uintptr_t)words);
    }

    // Any bytes at all may stand at a sampled address.
    for (uintptr_t offset = 0; offset < 8192; offset++) {
        const struct example anywhere = {.pc = (const char *)(uintptr_t)g_strsplit + offset,
                                         offset};
        g_assert_cmpint(judge(listing, &anywhere, words).wait, !=, WAIT_QUEUE);
    }
    listing_free(listing);
    decoder_free(decoder);
    space_free(space);
    stacks_free(stacks);
    dictionary_free(dictionary);
    writer_free(writer);
    g_rmdir(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spin/loops", test_loops);
    return g_test_run();
}
