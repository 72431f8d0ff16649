#include "profiler/events/perf.h"

#include "profiler/host/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Events may not take the last descriptors: the journal, /proc and mapped files need some.
#define SPARE_DESCRIPTORS 200

static uint64_t descriptor_room(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur - MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 4);
}

uint64_t perf_make_descriptor_room(void)
{
    const rlim_t kernel_default = 1 << 20;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max >= kernel_default ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){kernel_default, kernel_default}) != 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return descriptor_room();
}

bool perf_may_have_room(uint64_t count)
{
    int first_free = open("/", O_PATH | O_CLOEXEC);
    if (first_free >= 0)
        close(first_free);
    return first_free >= 0 && first_free + count <= descriptor_room() + 1;
}

int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    struct perf_event_attr full = *attr;
    full.size = sizeof full;
    full.use_clockid = 1;
    full.clockid = CLOCK_MONOTONIC;
    int fd = (int)syscall(SYS_perf_event_open, &full, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 && (uint64_t)fd > descriptor_room()) {
        close(fd);
        errno = EMFILE;
        return -1;
    }
    return fd;
}

int perf_forbidding_paranoia(void)
{
    const struct perf_event_attr least = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    g_autofree char *text = host_read(NULL, "/proc/sys/kernel/perf_event_paranoid");
    int paranoia = text ? (int)g_ascii_strtoll(text, NULL, 10) : 2;
    if (paranoia <= 2)
        return 0;
    // An unpatched kernel takes any higher level for 2.
    int fd = perf_open(&least, 0, -1);
    if (fd < 0)
        return errno == EACCES ? paranoia : 0;
    close(fd);
    return 0;
}

static bool fail_permission(int cause, GError **error)
{
    int paranoia = perf_forbidding_paranoia();
    if (paranoia)
        return stall_fail(error, STALL_ERROR_PERMISSION,
                          "permission denied, as kernel.perf_event_paranoid is %d; %s with "
                          "CAP_SYS_ADMIN, or have that set to 2",
                          paranoia, geteuid() == 0 ? "run" : "use sudo, or run");
    if (geteuid() == 0)
        return stall_fail(error, STALL_ERROR_PERMISSION,
                          "permission denied, even to root; a container needs CAP_PERFMON and "
                          "CAP_SYS_PTRACE, and a seccomp profile that allows perf_event_open");
    // The kernel's own checks of a plain event fail with EACCES.
    if (cause == EPERM && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
        return stall_fail(error, STALL_ERROR_PERMISSION,
                          "permission denied, perhaps by a seccomp filter, which sudo does not "
                          "lift; 'stallscope doctor' has the remedy");
    return stall_fail(error, STALL_ERROR_PERMISSION,
                      "permission denied, as an ordinary user sees only the user code of their own "
                      "processes; use sudo");
}

bool perf_fail(int cause, GError **error)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return fail_permission(cause, error);
    case EMFILE:
    case ENFILE:
        return stall_fail(error, STALL_ERROR_FAILED,
                          "out of file descriptors, since each event takes one for every thread "
                          "and CPU; raise the hard limit with 'ulimit -Hn'");
    case ENOSPC:
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "the processor's debug registers are all in use");
    case ENOSYS:
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "this kernel or sandbox has no perf_event_open; record on the host");
    case ENOENT:
    case ENODEV:
    case ENXIO: // a register that the event needs is missing, as under KVM
    case EOPNOTSUPP:
    case EINVAL:
    case E2BIG:
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "this kernel or processor does not offer it (%s)", g_strerror(cause));
    default:
        return stall_fail(error, STALL_ERROR_FAILED, "%s", g_strerror(cause));
    }
}

GArray *perf_online_cpus(void)
{
    GArray *cpus = g_array_new(false, false, sizeof(int));
    g_autofree char *list = host_read(NULL, "/sys/devices/system/cpu/online");
    if (!list)
        list = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    for (char *at = list; g_ascii_isdigit(*at); at += *at == ',') {
        int first = (int)strtol(at, &at, 10);
        int last = *at == '-' ? (int)strtol(at + 1, &at, 10) : first;
        for (int cpu = first; cpu <= last; cpu++)
            g_array_append_val(cpus, cpu);
    }
    return cpus;
}

static void close_descriptor(gpointer fd)
{
    close(*(int *)fd);
}

GArray *perf_descriptors_new(void)
{
    GArray *descriptors = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(descriptors, close_descriptor);
    return descriptors;
}
