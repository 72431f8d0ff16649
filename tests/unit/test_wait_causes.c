// Who or what a wait is put down to: its waker, its rival for a CPU, and its resource.
#include "profiler/bpf/waits/rivals.h"
#include "profiler/bpf/waits/wake_cause.h"
#include "profiler/sources/waits/report.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define DELIVERY "sock_def_readable tcp_v4_rcv process_backlog __napi_poll net_rx_action "

static enum woken_by cause_of(const char *stack, bool is_whole)
{
    g_auto(GStrv) frames = g_strsplit(stack, " ", -1);
    bool is_packet = false;
    for (char **frame = frames; *frame; frame++) {
        struct function_name name = {0};
        g_strlcpy(name.text, *frame, sizeof name.text);
        enum woken_by cause = wake_cause_step(&is_packet, frame_role_of(&name));
        if (cause != WOKEN_BY_UNKNOWN)
            return cause;
    }
    return wake_cause_end(is_packet, is_whole);
}

static void test_an_interrupted_task_is_innocent(void)
{
    static const struct {
        const char *stack;
        enum woken_by want;
    } cases[] = {
        {"bpf_trace_run1 try_to_wake_up futex_wake do_syscall_64", WOKEN_BY_TASK},
        {"rwsem_wake up_read do_user_addr_fault asm_exc_page_fault", WOKEN_BY_TASK},
        {"hrtimer_wakeup __hrtimer_run_queues sysvec_apic_timer_interrupt futex_wake",
         WOKEN_BY_TIMER},
        {"call_timer_fn __run_timers handle_softirqs run_ksoftirqd", WOKEN_BY_TIMER},
        {"nvme_irq __handle_irq_event_percpu common_interrupt do_syscall_64", WOKEN_BY_INTERRUPT},
        {"bio_endio __flush_smp_call_function_queue do_syscall_64", WOKEN_BY_INTERRUPT},
        {"blk_done_softirq handle_softirqs do_softirq __local_bh_enable_ip", WOKEN_BY_INTERRUPT},
        {DELIVERY "handle_softirqs do_softirq.part.0 __local_bh_enable_ip tcp_sendmsg",
         WOKEN_BY_TASK},
        {DELIVERY "__do_softirq __irq_exit_rcu __local_bh_enable_ip", WOKEN_BY_INTERRUPT},
        {DELIVERY "handle_softirqs run_ksoftirqd kthread", WOKEN_BY_INTERRUPT},
        {"tcp_v4_rcv virtnet_poll handle_softirqs __local_bh_enable_ip", WOKEN_BY_INTERRUPT},
        {"do_notify_parent do_exit get_signal sysvec_reschedule_ipi", WOKEN_BY_TASK},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].stack);
        g_assert_cmpint(cause_of(cases[i].stack, true), ==, cases[i].want);
    }
    g_assert_cmpint(cause_of("try_to_wake_up bio_endio", false), ==, WOKEN_BY_UNKNOWN);
}

static void test_the_rival_had_the_cpu_longest(void)
{
    // A turn is a task and its microseconds. 0 is the idle task, and 9 the waiter, whose turn ends
    // as the wait begins.
    static const struct {
        const char *why, *turns;
        int repeats;
        uint32_t want;
    } cases[] = {
        {"not merely the last", "1:9000 2:600", 1, 1},
        {"turns add up", "1:2000 2:3000 1:2000", 1, 1},
        {"short turns too", "1:70 2:20", 100, 1},
        {"a CPU that was mostly idle", "0:8000 1:2000", 1, 0},
        {"too short to tell", "1:5", 1, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct cpu_history history = {0};
        uint64_t now_ns = NS_PER_S;
        history_add(&history, now_ns, 2)->task.tid = 2; // for long, but before the wait
        history_add(&history, now_ns += NS_PER_MS, 9)->task.tid = 9;
        uint64_t since_ns = now_ns;
        for (int round = 0; round < cases[i].repeats; round++) {
            for (char *at = (char *)cases[i].turns; *at;) {
                uint32_t task = g_ascii_strtoull(at, &at, 10);
                now_ns += g_ascii_strtoull(at + 1, &at, 10) * NS_PER_US;
                if (history_is_due(&history, now_ns))
                    history_add(&history, now_ns, task)->task.tid = task;
            }
        }
        struct other_task rival;
        history_find_rival(&history, since_ns, 9, &rival);
        g_assert_cmpuint(rival.tid, ==, cases[i].want);
    }
}

#ifndef SYS_poll // arm64 has only the other
#define SYS_poll SYS_ppoll
#endif

#define NAME(text) text, sizeof(text) - 1
#define SOCKET(...)                                                                                \
    {                                                                                              \
        SOCKFS_MAGIC, S_IFSOCK, __VA_ARGS__                                                        \
    }
#define ON_DISK                                                                                    \
    {                                                                                              \
        EXT4_SUPER_MAGIC, S_IFREG                                                                  \
    }

static void test_resources(void)
{
    static const struct {
        const char *want;
        long syscall;
        uint64_t second_argument;
        struct file_facts file;
        const char *name;
        uint32_t name_bytes;
        bool waits_for_io;
    } cases[] = {
        {"disk /var/log", SYS_fdatasync, 0, ON_DISK, NAME("log\0var\0"), true},
        {"disk .../log",
         SYS_write,
         0,
         {EXT4_SUPER_MAGIC, S_IFREG, .name_is_cut = true},
         NAME("log\0")},
        {"disk ", -1, .waits_for_io = true},
        {"disk ", SYS_write, 0, SOCKET(AF_INET, 80), .waits_for_io = true},
        {"pipe ", SYS_read, 0, {PIPEFS_MAGIC, S_IFIFO}, NAME("\0")},
        {"pipe /fifo", SYS_write, 0, {TMPFS_MAGIC, S_IFIFO}, NAME("fifo\0")},
        {"peer 10.0.0.7:5432", SYS_poll, 1, SOCKET(AF_INET, 5432, .address = {10, 0, 0, 7})},
        {"peer 10.0.0.7:80", SYS_read, 0,
         SOCKET(AF_INET6, 80, .address = {[10] = 255, 255, 10, 0, 0, 7})},
        {"listener [::]:80", SYS_accept4, 0, SOCKET(AF_INET6, 80, true)},
        {"peer @bus", SYS_recvmsg, 0, SOCKET(AF_UNIX), NAME("\0bus")},
        {"peer ", SYS_recvmsg, 0, SOCKET(AF_UNIX)},
        {"other ", SYS_recvmsg, 0, SOCKET(AF_NETLINK, 0, true)},
        {"timer ", SYS_read, 0, {ANON_INODE_FS_MAGIC}, NAME("[timerfd]\0")},
        {"other [eventfd]", SYS_read, 0, {ANON_INODE_FS_MAGIC, S_IFREG}, NAME("[eventfd]\0")},
        {"timer ", SYS_poll, 0},
        {"child ", SYS_wait4},
        {"file-lock /db", SYS_fcntl, F_SETLKW, ON_DISK, NAME("db\0")},
        {"", SYS_poll, 2},
        {"", SYS_futex},
    };
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct {
            struct wait_message message;
            char name[16];
        } sent = {{.place = {.syscall = cases[i].syscall,
                             .name_bytes = cases[i].name_bytes,
                             .is_known = true,
                             .waits_for_io = cases[i].waits_for_io,
                             .file = cases[i].file}}};
        for (size_t n = 0; n < arch.perf_count; n++)
            sent.message.place.registers[n] =
                arch.perf_order[n] == arch.syscall_arguments[1] ? cases[i].second_argument : 3;
        if (cases[i].name)
            memcpy(sent.name, cases[i].name, cases[i].name_bytes);
        struct wait_report report;
        g_assert_true(report_read(&report, (const uint8_t *)&sent, sizeof sent));
        enum resource_kind kind;
        g_autofree char *got = report_resource(&report, &kind, name)
                                   ? g_strjoin(" ", resource_kind_names[kind], name->str, NULL)
                                   : g_strdup("");
        g_assert_cmpstr(got, ==, cases[i].want);

        sent.message.place.stack_bytes = sizeof sent.name + 8;
        g_assert_false(report_read(&report, (const uint8_t *)&sent, sizeof sent));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wait-causes/wakers", test_an_interrupted_task_is_innocent);
    g_test_add_func("/wait-causes/rivals", test_the_rival_had_the_cpu_longest);
    g_test_add_func("/wait-causes/resources", test_resources);
    return g_test_run();
}
