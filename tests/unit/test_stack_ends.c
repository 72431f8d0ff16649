#include "profiler/events/stack_ends.h"

#define TID 5000
#define END UINT64_C(0x7f0000010000)
#define COPY_BYTES 8192

static size_t kept_bytes(const struct stack_ends *ends, pid_t tid, uint64_t sp)
{
    struct capture capture = {.tid = tid, .stack_bytes = COPY_BYTES};
    capture.registers.value[arch.sp] = sp;
    stack_ends_trim(ends, &capture);
    return capture.stack_bytes;
}

static void repeat(struct stack_ends *ends, uint64_t entry_sp, int times)
{
    while (times-- > 0)
        stack_ends_learn(ends, TID, entry_sp);
}

static void test_trim(void)
{
    static const struct {
        const char *why;
        pid_t tid;
        uint64_t sp;
        size_t want;
    } cases[] = {
        {"a shallow stack", TID, END - 1000, 1256},
        {"one that nearly fills the copy", TID, END - 8100, COPY_BYTES},
        {"a deeper one", TID, END - 20000, COPY_BYTES},
        {"another stack, higher up", TID, END + 8, COPY_BYTES},
        {"another thread", TID + 1, END - 1000, COPY_BYTES},
        {"another thread in the same slot", TID + 1024, END - 1000, COPY_BYTES},
    };
    g_autofree struct stack_ends *ends = stack_ends_new();
    repeat(ends, END, 20);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_assert_cmpuint(kept_bytes(ends, cases[i].tid, cases[i].sp), ==, cases[i].want);
    }
}

static void test_doubt(void)
{
    static const struct {
        int samples_to_agree;
        uint64_t doubt;
    } turns[] = {{8, 0}, {128, END + 4096}, {2048, 0}};
    g_autofree struct stack_ends *ends = stack_ends_new();
    for (size_t i = 0; i < G_N_ELEMENTS(turns); i++) {
        repeat(ends, END, turns[i].samples_to_agree - 1);
        g_assert_cmpuint(kept_bytes(ends, TID, END - 1000), ==, COPY_BYTES);
        repeat(ends, END, 1);
        g_assert_cmpuint(kept_bytes(ends, TID, END - 1000), <, COPY_BYTES);
        repeat(ends, turns[i].doubt, 1);
        g_assert_cmpuint(kept_bytes(ends, TID, END - 1000), ==, COPY_BYTES);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stack-ends/trim", test_trim);
    g_test_add_func("/stack-ends/doubt", test_doubt);
    return g_test_run();
}
