#include "profiler/sources/task_files.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

static void test_parse_registers(void)
{
    static const struct {
        const char *text;
        enum task_sight sight;
        int known;
        uint64_t sp, pc, first, last; // the last two are arguments
    } cases[] = {
        {"202 0x55aa 0x80 0x2 0x0 0x0 0xffffffffffffffff 0x7ffc10 0x7f20\n", TASK_ASLEEP, 8,
         0x7ffc10, 0x7f20, 0x55aa, UINT64_MAX},
        {"-1 0x7ffc10 0x401000\n", TASK_ASLEEP, 2, 0x7ffc10, 0x401000, 0, 0},
        {"-1 0x0 0x0\n", TASK_GONE},
        {"running\n", TASK_AWAKE},
        {"202 0x55aa\n", TASK_AWAKE},
        {"", TASK_AWAKE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        struct registers got = {0};
        g_assert_cmpint(task_parse_registers(cases[i].text, &got), ==, cases[i].sight);
        g_assert_cmpint(__builtin_popcountll(got.known), ==, cases[i].known);
        g_assert_cmphex(got.value[arch.sp], ==, cases[i].sp);
        g_assert_cmphex(got.value[arch.pc], ==, cases[i].pc);
        g_assert_cmphex(got.value[arch.syscall_arguments[0]], ==, cases[i].first);
        g_assert_cmphex(got.value[arch.syscall_arguments[5]], ==, cases[i].last);
    }
}

static void test_copy_ends_at_a_guard_page(void)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory =
        mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < 4 * page; i++)
        memory[i] = (uint8_t)(i % 251);
    g_assert_cmpint(mprotect(memory + 2 * page, page, PROT_NONE), ==, 0);

    g_autofree uint8_t *copy = g_malloc(3 * page);
    size_t got = task_copy_memory(getpid(), (uint64_t)memory + 100, copy, 3 * page);
    g_assert_cmpmem(copy, got, memory + 100, 2 * page - 100);
    g_assert_cmpuint(task_copy_memory(getpid(), (uint64_t)memory + 100, copy, 10), ==, 10);
    g_assert_cmpuint(task_copy_memory(getpid(), (uint64_t)memory + 2 * page, copy, 10), ==, 0);
    munmap(memory, 4 * page);
}

static void test_schedstat_moves(void)
{
    struct schedstat before, after;
    if (!task_schedstat(getpid(), getpid(), &before)) {
        g_test_skip("the kernel has no /proc/PID/schedstat");
        return;
    }
    g_usleep(2000);
    g_assert_true(task_schedstat(getpid(), getpid(), &after));
    g_assert_cmpint(after.slices, >, before.slices);
    g_assert_false(schedstat_equal(&before, &after));
    g_assert_false(task_schedstat(getpid(), getppid(), &after));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/task-files/parse-registers", test_parse_registers);
    g_test_add_func("/task-files/copy-ends-at-a-guard-page", test_copy_ends_at_a_guard_page);
    g_test_add_func("/task-files/schedstat-moves", test_schedstat_moves);
    return g_test_run();
}
