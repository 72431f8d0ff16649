// Judges loops in this very program, from made-up samples of them.
#include "profiler/stacks/spin/critical.h"
#include "profiler/stacks/spin/retry.h"
#include "schema/writer.h"

#include <glib/gstdio.h>
#include <pthread.h>
#include <unistd.h>

// Each case has a function `name` with the sample at `name_at`. The word is at %rdi, and another at
// %rsi.
#define CASE(name, before, after)                                                                  \
    extern const char name##_at[];                                                                 \
    __asm__(".text\n.type " #name ", @function\n" #name ":\n" before "\n" #name "_at:\n" after     \
            "\nret\n.size " #name ", . - " #name)

// clang-format off
CASE(exchange, "1: mov $1, %eax; xchg %eax, (%rdi)", "test %eax, %eax; jne 1b");
CASE(wraps, "1: mov $1, %eax; xchg %eax, (%rdi)", "lea 1(%rax), %ecx; test %rcx, %rcx; jne 1b");
CASE(reads_first, "1: pause", "cmpl $0, (%rdi); jne 1b; mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(counts_down, "1: lock decl (%rdi)", "jne 2f; ret; 2: pause; cmpl $0, (%rdi); jg 1b; jmp 2b");
CASE(sets_a_bit, "1: pause", "lock btsl $0, (%rdi); jc 1b");
CASE(may_stop, "1: pause", "cmpl $0, (%rsi); jne 2f; mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b; 2:");
CASE(counts_rounds, "1: pause", "incq (%rsi); mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(reader, "1: pause", "mov (%rdi), %eax; test %eax, %eax; js 1b; lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi); jne 1b");
CASE(yields, "1: mov $24, %eax; syscall", "mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b");
CASE(ticket, "mov $1, %ecx; lock xadd %ecx, (%rsi); 1: pause", "cmp (%rdi), %ecx; jne 1b");
CASE(ticket_yields, "mov $1, %ebx; lock xadd %ebx, (%rsi); cmp (%rdi), %ebx; je 2f; 1: mov $24, %eax; syscall", "cmp (%rdi), %ebx; jne 1b; 2:");
CASE(owner, "1: pause", "lea 1(%rbx), %edx; mov $0, %eax; lock cmpxchg %edx, (%rdi); jne 1b");
extern const char in_switch_at[];
CASE(by_kind, "1: pause", "mov (%rsi), %eax; cmp $1, %eax; ja 1b;"
     "in_switch_at: lea 3f(%rip), %rdx; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax;"
     "2: cmpl $0, (%rdi); jne 1b; mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b;"
     ".pushsection .rodata; 3: .long 2b - 3b, 2b - 3b; .popsection");
CASE(generation, "mov $1, %edx; lock xadd %edx, (%rsi); shr $2, %edx; 1: pause", "cmp (%rdi), %edx; je 1b");
CASE(claims, "1: mov $1, %eax; xor %ecx, %ecx; lock cmpxchg %ecx, (%rdi)", "jne 1b");
CASE(keeps_the_most, "1: imul %rcx, %rdx; mov (%rdi), %rax", "2: cmp %rax, %rdx; jle 1b; mov $9, %ebx; lock cmpxchg %rbx, (%rdi); jne 2b; jmp 1b");
CASE(flag, "1: pause", "cmpl $0, (%rdi); je 1b");
CASE(flag_bit, "1: pause", "btl $3, (%rdi); jc 1b");
CASE(barrier, "mov $1, %ecx; lock xadd %ecx, (%rsi); cmp $3, %ecx; je 2f; 1: pause", "cmp (%rdi), %edx; jne 1b; 2:");
CASE(takes_a_job, "1: pause", "xor %eax, %eax; xchg %eax, (%rdi); test %eax, %eax; je 1b");
CASE(queue, "1: pause", "mov (%rdi), %eax; cmp (%rsi), %eax; je 1b; lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi); jne 1b");
CASE(adds, "1: lock incl (%rdi)", "cmpl $0, (%rsi); je 1b");
CASE(updates, "1: lea 1(%rax), %ecx; lock cmpxchg %ecx, (%rdi)", "jne 1b");
CASE(scans, "1: add $4, %rdi", "cmpl $0, (%rdi); je 1b");
CASE(walks, "1: mov (%rdi), %rdi", "cmpq $0, 8(%rdi); je 1b");
CASE(computes, "1: imul %rcx, %rax", "cmpl $0, (%rdi); je 1b");
CASE(ends_by_itself, "1: cmpl $0, (%rdi); jne 2f", "cmpl $0, -8(%rsp); je 1b; 2:");
CASE(holds, "1: mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jne 1b", "movl $0, (%rdi); jmp 1b");
CASE(never_ends, "1:", "jmp 1b");
CASE(garbage, "", ".byte 0x06, 0xff, 0xff");

// In these `name_at` follows a call that sleeps. Any function stands for the others.
#define SLEEP "1: call *%r14"
#define ATTEMPT "mov $1, %eax; xchg %eax, (%rbx); test %eax, %eax;"
#define WORK "call *%r15;"
#define RELEASE "movl $0, (%rbx);"
#define TRY "mov %rbx, %rdi; call pthread_mutex_trylock@PLT; test %eax, %eax;"
CASE(sleeps, SLEEP, ATTEMPT "jne 1b");
CASE(inlined, SLEEP, "2:" ATTEMPT "jne 1b;" WORK RELEASE WORK "jmp 2b");
CASE(looks_first, SLEEP, "2: cmpl $0, (%rbx); jne 1b;" ATTEMPT "jne 1b;" WORK RELEASE WORK "jmp 2b");
CASE(peeled, "2:" ATTEMPT "je 3f;" SLEEP, ATTEMPT "jne 1b; 3:" WORK RELEASE WORK "jmp 2b");
CASE(tries, SLEEP, "2:" TRY "jne 1b;" WORK WORK "jmp 2b");
CASE(rests, SLEEP, ATTEMPT "jne 1b;" RELEASE "jmp 1b");
CASE(rests_if_idle, SLEEP, "2:" ATTEMPT "jne 1b;" RELEASE "test %r12, %r12; je 1b;" WORK "jmp 2b");
CASE(wakes_and_rests, SLEEP, "2:" ATTEMPT "jne 1b; xor %eax, %eax; xchg %eax, (%rbx); cmp $2, %eax; jne 1b;" WORK "jmp 2b");
CASE(tries_and_rests, SLEEP, TRY "jne 1b;" WORK "jmp 1b");
CASE(never_gives_up, SLEEP, "2:" ATTEMPT "jne 1b;" WORK WORK WORK "jmp 2b");

// A ticket lock with its loop in the worker. The release is just before `section_left`.
extern const char section_loop[], section_inside[], section_left[], section_outside[];
CASE(section, "1: mov $1, %ecx; lock xadd %ecx, (%rsi); 2: pause",
     "nop; section_loop: cmp (%rdi), %ecx; jne 2b; section_inside: nop; lock incl (%rdi);"
     "section_left: nop; section_outside: jmp 1b");
CASE(swaps_in, "", "lock cmpxchg %ecx, (%rdi)\n swapped_in:");
extern const char swapped_in[];

// A PLT entry as it is built for indirect branch tracking, and where its slot leads at first.
static __attribute__((used)) const char *volatile plt_slot;
CASE(plt_entry, "endbr64", "jmp *plt_slot(%rip)");
CASE(calls_plt, "", "call plt_entry");
CASE(unbound, "", "endbr64; push $3");
// clang-format on

enum { RAX = 0, RCX = 2, ZERO_FLAG = 1 << 6 };

static struct disassembly *disassembly; // of this process
static uint64_t words[16];

static const struct example {
    const char *why, *pc;
    uint64_t rax, flags;
    enum wait want;
} examples[] = {
    {"an exchange that failed", exchange_at, 1, 0, WAIT_SPIN},
    {"an exchange that took the lock", exchange_at, 0, 0, WAIT_NONE},
    {"the same, if a sum wraps in a narrow register", wraps_at, UINT32_MAX, 0, WAIT_NONE},
    {"and if it does not", wraps_at, 1, 0, WAIT_SPIN},
    {"reading before the attempt", reads_first_at, 0, 0, WAIT_SPIN},
    {"a decrement that failed", counts_down_at, 0, 0, WAIT_SPIN},
    {"a decrement that took the lock", counts_down_at, 0, ZERO_FLAG, WAIT_NONE},
    {"a bit lock", sets_a_bit_at, 0, 0, WAIT_SPIN},
    {"a flag to stop beside the lock", may_stop_at, 0, 0, WAIT_SPIN},
    {"counting the rounds in memory", counts_rounds_at, 0, 0, WAIT_SPIN},
    {"a reader kept out by a writer", reader_at, 0, 0, WAIT_SPIN},
    {"yielding between attempts", yields_at, 0, 0, WAIT_YIELD},
    {"a ticket", ticket_at, 0, 0, WAIT_SPIN},
    {"a ticket, with yields", ticket_yields_at, 0, 0, WAIT_YIELD},
    {"a lock that holds its owner's number, plus one", owner_at, 0, 0, WAIT_SPIN},
    {"a switch on the kind of lock", by_kind_at, 0, 0, WAIT_SPIN},
    {"on the way to its case", in_switch_at, 0, 0, WAIT_SPIN},
    {"a barrier that waits for its generation to pass", generation_at, 0, 0, WAIT_POLL},
    {"claiming a flag by compare-and-swap", claims_at, 0, 0, WAIT_POLL},
    {"keeping a maximum", keeps_the_most_at, 0, 0, WAIT_NONE},
    {"a flag", flag_at, 0, 0, WAIT_POLL},
    {"a bit as a flag", flag_bit_at, 0, 0, WAIT_POLL},
    {"a barrier", barrier_at, 0, 0, WAIT_POLL},
    {"a mailbox", takes_a_job_at, 0, 0, WAIT_POLL},
    {"an empty queue", queue_at, 0, 0, WAIT_POLL},
    {"an atomic counter", adds_at, 0, 0, WAIT_NONE},
    {"a counter by compare-and-swap", updates_at, 7, 0, WAIT_NONE},
    {"a scan", scans_at, 0, 0, WAIT_NONE},
    {"a list walk", walks_at, 0, 0, WAIT_NONE},
    {"arithmetic until told to stop", computes_at, 3, 0, WAIT_NONE},
    {"a loop that also ends on something of its own", ends_by_itself_at, 0, 0, WAIT_NONE},
    {"inside the critical section", holds_at, 0, 0, WAIT_NONE},
    {"a loop that tests nothing", never_ends_at, 0, 0, WAIT_NONE},
    {"no instruction", garbage_at, 0, 0, WAIT_NONE},
};

static struct capture capture_of(const struct example *example)
{
    static const uint8_t stack[64];
    struct capture capture = {
        .registers.known = UINT64_MAX, .stack = stack, .stack_bytes = sizeof stack};
    uint64_t *registers = capture.registers.value;
    registers[arch.pc] = (uintptr_t)example->pc;
    registers[arch.sp] = UINT64_C(1) << 60; // far from the words
    registers[arch.flags] = example->flags;
    registers[RAX] = example->rax;
    registers[arch.call_arguments[0]] = (uintptr_t)words;
    registers[arch.call_arguments[1]] = (uintptr_t)words + 64;
    return capture;
}

#define TRACE_AT(pc) (&(struct trace){.frames = &(struct trace_frame){(uintptr_t)(pc)}, .count = 1})

static struct spin judge(const struct example *example)
{
    const struct capture capture = capture_of(example);
    struct spins *spins = spins_new(disassembly);
    struct spin spin = spins_judge(spins, &capture, TRACE_AT(example->pc));
    spins_free(spins);
    return spin;
}

static void test_loops(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_test_message("%s", examples[i].why);
        struct spin spin = judge(&examples[i]);
        g_assert_cmpint(spin.wait, ==, examples[i].want);
        g_assert_cmphex(spin.address, ==, spin.wait == WAIT_NONE ? 0 : (uintptr_t)words);
    }
}

// Any bytes at all may stand at a sampled address.
static void test_any_bytes(void)
{
    for (uintptr_t offset = 0; offset < 8192; offset++) {
        const struct example anywhere = {.pc = (const char *)(uintptr_t)g_strsplit + offset,
                                         offset};
        g_assert_cmpint(judge(&anywhere).wait, !=, WAIT_QUEUE);
    }
}

static void test_sleeps_between_attempts(void)
{
    static const struct {
        const char *why, *pc;
        bool want;
    } cases[] = {
        {"in a function of its own", sleeps_at, true},
        {"inlined into a loop", inlined_at, true},
        {"reading before the attempt", looks_first_at, true},
        {"with the first attempt before the loop", peeled_at, true},
        {"by pthread_mutex_trylock", tries_at, true},
        {"a worker that rests after each look at its queue", rests_at},
        {"or if the queue was empty", rests_if_idle_at},
        {"whose release is tested as an attempt is", wakes_and_rests_at},
        {"or is a call", tries_and_rests_at},
        {"a job that is claimed, and never given up", never_gives_up_at},
    };
    // Where binding is lazy, the first call shows where the others lead.
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    g_assert_cmpint(pthread_mutex_trylock(&mutex), ==, 0);
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_assert_cmpint(retry_surrounds(disassembly, (uintptr_t)cases[i].pc), ==, cases[i].want);
    }
}

static void test_critical_section(void)
{
    const struct spin spin = judge(&(struct example){.pc = section_at});
    const struct capture release = capture_of(&(struct example){.pc = section_left});
    struct critical *critical = critical_new(disassembly);
    critical_add_wait(critical, TRACE_AT(section_at));
    g_assert_true(critical_add_write(critical, &spin, &release, TRACE_AT(section_left)));
    g_assert_true(critical_update(critical));
    g_assert_cmpuint(critical_depth(critical, TRACE_AT(section_inside)), ==, 0);
    g_assert_cmpuint(critical_depth(critical, TRACE_AT(section_outside)), ==, SIZE_MAX);
    g_assert_cmpuint(critical_depth(critical, TRACE_AT(section_loop)), ==, SIZE_MAX);
    critical_free(critical);
}

static void test_another_caller_may_pass_another_lock(void)
{
#define CALLED(at, caller)                                                                         \
    (&(struct trace){.frames =                                                                     \
                         (struct trace_frame[]){{(uintptr_t)(at)},                                 \
                                                {.pc = (uintptr_t)(caller), .is_return = true}},   \
                     .count = 2})
    const struct spin spin = judge(&(struct example){.pc = section_at});
    const struct capture release = capture_of(&(struct example){.pc = section_left});
    struct critical *critical = critical_new(disassembly);
    critical_add_wait(critical, CALLED(section_at, sleeps_at));
    critical_add_write(critical, &spin, &release, CALLED(section_left, sleeps_at));
    critical_update(critical);
    g_assert_cmpuint(critical_depth(critical, CALLED(section_inside, sleeps_at)), ==, 0);
    g_assert_cmpuint(critical_depth(critical, CALLED(section_inside, rests_at)), ==, SIZE_MAX);
    critical_add_write(critical, &spin, &release, CALLED(section_left, rests_at));
    g_assert_cmpuint(critical_depth(critical, CALLED(section_inside, rests_at)), ==, 0);
    critical_free(critical);
}

static void test_release_by_compare_and_swap(void)
{
    static const struct {
        const char *why;
        uint64_t found, wanted, flags;
        bool want;
    } cases[] = {
        {"taken", 0, 1, ZERO_FLAG},
        {"not taken, with sleepers", 3, 1, 0},
        {"taken, where -1 is free", UINT32_MAX, 7, ZERO_FLAG},
        {"given up", 1, 0, ZERO_FLAG, true},
        {"given up, with sleepers", 3, 2, ZERO_FLAG, true},
    };
    const struct spin spin = {WAIT_FUTEX_LOCK, (uintptr_t)words, (uintptr_t)words};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct capture write =
            capture_of(&(struct example){NULL, swapped_in, cases[i].found, cases[i].flags});
        write.registers.value[RCX] = cases[i].wanted;
        struct critical *critical = critical_new(disassembly);
        g_assert_cmpint(critical_add_write(critical, &spin, &write, TRACE_AT(swapped_in)), ==,
                        cases[i].want);
        critical_free(critical);
    }
}

static void test_lazy_binding(void)
{
    const struct instruction *jump = disassembly_at(disassembly, (uintptr_t)plt_entry_at);
    plt_slot = unbound_at;
    g_assert_cmphex(disassembly_target(disassembly, jump), ==, (uintptr_t)unbound_at);
    plt_slot = flag_at;
    g_assert_cmphex(disassembly_target(disassembly, jump), ==, (uintptr_t)flag_at);
}

static void test_callee_behind_a_plt_entry(void)
{
    disassembly_forget(disassembly);
    plt_slot = (const char *)(uintptr_t)test_lazy_binding;
    const struct instruction *call = disassembly_at(disassembly, (uintptr_t)calls_plt_at);
    g_assert_cmpstr(disassembly_callee(disassembly, call), ==, "test_lazy_binding");
    disassembly_forget(disassembly);
}

static void test_a_function_ends_at_what_is_no_instruction(void)
{
    g_autoptr(GPtrArray) instructions = disassembly_function(disassembly, (uintptr_t)garbage_at);
    g_assert_cmpuint(instructions->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spin/loops", test_loops);
    g_test_add_func("/spin/any-bytes", test_any_bytes);
    g_test_add_func("/spin/sleeps-between-attempts", test_sleeps_between_attempts);
    g_test_add_func("/spin/critical-section", test_critical_section);
    g_test_add_func("/spin/another-caller", test_another_caller_may_pass_another_lock);
    g_test_add_func("/spin/release-by-compare-and-swap", test_release_by_compare_and_swap);
    g_test_add_func("/spin/no-instruction", test_a_function_ends_at_what_is_no_instruction);
    g_test_add_func("/spin/lazy-binding", test_lazy_binding);
    g_test_add_func("/spin/callee-behind-a-plt-entry", test_callee_behind_a_plt_entry);

    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "unused.db", NULL);
    struct writer *writer = writer_create(path, "record", false, NULL);
    struct dictionary *dictionary = dictionary_new(writer);
    struct stacks *stacks = stacks_new(writer, dictionary, CALL_GRAPH_AUTO);
    struct space *space = space_new(stacks, getpid(), 1);
    space_read_maps(space, NULL, NULL);
    struct decoder *decoder = decoder_new();
    disassembly = disassembly_new(decoder, space);
    disassembly_follow(disassembly, getpid(), 1);
    int status = g_test_run();
    disassembly_free(disassembly);
    decoder_free(decoder);
    space_free(space);
    stacks_free(stacks);
    dictionary_free(dictionary);
    writer_free(writer);
    g_rmdir(folder);
    return status;
}
