#include "profiler/checks/check_list.h"
#include "profiler/checks/program.h"
#include "profiler/events/perf.h"
#include "profiler/host/files.h"
#include "profiler/host/proc.h"
#include "profiler/sources/task_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

// Tasks, clock samples, switch records and switch stacks; probes take more.
#define EVENTS_PER_THREAD 4
#define LEAST_EVENTS_PER_THREAD 2 // the first two

static bool is_another_users(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    struct stat status;
    return host_stat(path, &status) && status.st_uid != geteuid();
}

static bool check_attach(GArray *checks, pid_t pid, pid_t tid)
{
    const struct perf_event_attr nothing = {.type = PERF_TYPE_SOFTWARE,
                                            .config = PERF_COUNT_SW_DUMMY,
                                            .disabled = 1,
                                            .exclude_kernel = 1};
    int fd = perf_open(&nothing, tid, -1), cause = errno;
    if (fd >= 0) {
        close(fd);
        check_passed(checks, "attach", "It can be recorded.");
        return true;
    }
    g_autofree char *remedy = REMEDY_FOR_CAPABILITY(PERFMON);
    if (cause == EPERM)
        check_failed(checks, "attach", CHECK_BLOCKED, remedy_for_filter(),
                     "perf_event_open is refused on it, as by a seccomp profile.");
    else if (is_another_users(pid) && geteuid() != 0)
        check_failed(checks, "attach", CHECK_BLOCKED, "Use sudo, or record as its own user.",
                     "It is another user's, or has changed its user or capabilities.");
    else
        check_failed(checks, "attach", CHECK_BLOCKED, remedy, "perf_event_open fails on it: %s.",
                     g_strerror(cause));
    return false;
}

static void check_descriptors(GArray *checks, guint threads)
{
    g_autoptr(GArray) cpus = perf_online_cpus();
    uint64_t needed = (uint64_t)threads * cpus->len * EVENTS_PER_THREAD;
    uint64_t room = perf_make_descriptor_room();
    g_autofree char *remedy = g_strdup_printf(
        "Raise the hard limit with 'ulimit -Hn %" G_GUINT64_FORMAT "' as root (in systemd, "
        "LimitNOFILE=; in Docker, --ulimit nofile=), or launch the program with record.",
        2 * needed + 1024);
    if (needed <= room || bpf_loads())
        check_passed(checks, "descriptors", "There are enough for its %u thread%s.", threads,
                     threads == 1 ? "" : "s");
    else
        check_failed(checks, "descriptors",
                     needed / EVENTS_PER_THREAD * LEAST_EVENTS_PER_THREAD <= room ? CHECK_LIMITED
                                                                                  : CHECK_BLOCKED,
                     remedy,
                     "Its %u threads on %u CPUs take up to %" G_GUINT64_FORMAT
                     " descriptors, and there is room for %" G_GUINT64_FORMAT ".",
                     threads, cpus->len, needed, room);
}

static void check_sleeps(GArray *checks, pid_t pid, pid_t tid)
{
    struct registers registers;
    g_autofree char *remedy = REMEDY_FOR_CAPABILITY(SYS_PTRACE);
    if (task_registers(pid, tid, &registers) == TASK_REFUSED)
        check_failed(checks, "sleeps", CHECK_LIMITED, remedy,
                     "We may not trace it (see kernel.yama.ptrace_scope), so the stacks of its "
                     "sleeping threads cannot be polled.");
    else
        check_passed(checks, "sleeps", "The stacks of its sleeping threads can be read.");
}

GArray *checks_of_process(pid_t pid, GError **error)
{
    if (!proc_check_pid(pid, error))
        return NULL;
    g_autoptr(GArray) tids = proc_threads(pid);
    pid_t tid = 0; // the first thread may have exited before the others
    for (guint i = 0; !tid && i < tids->len; i++)
        if (proc_is_running(pid, g_array_index(tids, pid_t, i)))
            tid = g_array_index(tids, pid_t, i);
    if (!tid) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED,
                    "process %d has exited; name one that is running", pid);
        return NULL;
    }

    GArray *checks = check_list_new();
    if (!check_attach(checks, pid, tid))
        return checks;
    check_descriptors(checks, tids->len);
    check_sleeps(checks, pid, tid);
    check_quotas(checks, pid);
    check_program(checks, pid, tid);
    return checks;
}
