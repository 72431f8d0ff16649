#include "profiler/checks/check_list.h"

#include "profiler/host/files.h"
#include "profiler/sources/cgroup.h"
#include "profiler/sources/wakeup_source.h"
#include "schema/rows.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_USER_NAMESPACE 0xeffffffdU // the kernel's PROC_USER_INIT_INO

const char *const check_outcome_names[] = {"works", "limited", "blocked", NULL};

static void clear_check(void *data)
{
    struct check *check = data;
    g_free(check->summary);
    g_free(check->remedy);
}

GArray *check_list_new(void)
{
    GArray *checks = g_array_new(false, false, sizeof(struct check));
    g_array_set_clear_func(checks, clear_check);
    return checks;
}

void check_passed(GArray *checks, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct check check = {name, CHECK_WORKS, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(checks, check);
}

void check_failed(GArray *checks, const char *name, enum check_outcome outcome, const char *remedy,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct check check = {name, outcome, g_strdup_vprintf(format, arguments), g_strdup(remedy)};
    va_end(arguments);
    g_array_append_val(checks, check);
}

static bool in_container(void)
{
    return !in_first_pid_namespace() || host_allows("/.dockerenv", F_OK) ||
           host_allows("/run/.containerenv", F_OK) || g_getenv("KUBERNETES_SERVICE_HOST");
}

static bool in_first_user_namespace(void)
{
    struct stat status;
    return !host_stat("/proc/self/ns/user", &status) || status.st_ino == FIRST_USER_NAMESPACE;
}

char *remedy_for_capability(const char *name, int capability)
{
    if (!in_first_user_namespace() && capability != CAP_SYS_PTRACE)
        return g_strdup_printf("Record from the host, with sudo: in a user namespace, as in a "
                               "rootless container, the kernel does not honour CAP_%s.",
                               name);
    // The bounding set is what root would have here.
    bool root_has_it = prctl(PR_CAPBSET_READ, capability) == 1;
    if (!root_has_it && in_container())
        return g_strdup_printf("Run as root in a container started with --cap-add %s (in "
                               "Kubernetes, under securityContext.capabilities.add), or record "
                               "from the host.",
                               name);
    if (!root_has_it)
        return g_strdup_printf("Run as root, and keep CAP_%s (in a systemd unit, under "
                               "CapabilityBoundingSet=).",
                               name);
    if (geteuid() != 0 && in_container())
        return g_strdup("Use sudo, or run as root in this container.");
    if (geteuid() != 0)
        return g_strdup_printf("Use sudo, or run with CAP_%s (in a systemd unit, "
                               "AmbientCapabilities=CAP_%s).",
                               name, name);
    return g_strdup_printf("Root is confined here, though it may have CAP_%s. Look for a seccomp "
                           "filter, an SELinux or AppArmor rule, or /sys/kernel/security/lockdown.",
                           name);
}

const char *remedy_for_filter(void)
{
    return in_container()
               ? "Start the container with --cap-add PERFMON, which its seccomp profile heeds (in "
                 "Kubernetes, under securityContext.capabilities.add), or record from the host."
               : "Run outside the seccomp filter (in a systemd unit, add perf_event_open to "
                 "SystemCallFilter=); CAP_PERFMON alone does not get past it.";
}

char *remedy_for_tracefs(void)
{
    bool sudo_will_do =
        geteuid() != 0 && in_first_user_namespace() && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 1;
    return sudo_will_do ? g_strdup("Use sudo.") : REMEDY_FOR_CAPABILITY(SYS_ADMIN);
}

void check_quotas(GArray *checks, pid_t pid)
{
    g_autofree char *name = cgroup_name("/proc", pid, "cpu");
    struct cgroup_place place = {0};
    if (name && name[0] && !cgroup_locate("/proc", pid, name, &place)) {
        check_failed(
            checks, "quotas", CHECK_LIMITED,
            "Mount /sys/fs/cgroup, or start the container with --cgroupns=host.",
            "The cgroup is not in view, so throttling would look like any wait for a CPU.");
        return;
    }
    g_autofree char *folder = place.folder;
    g_autoptr(GArray) quotas = folder ? cgroup_quotas(&place) : NULL;
    double least_cpus = 0;
    for (guint i = 0; quotas && i < quotas->len; i++) {
        const struct cgroup_quota *quota = &g_array_index(quotas, struct cgroup_quota, i);
        double cpus = quota->period_ns == NONE ? 0 : (double)quota->quota_ns / quota->period_ns;
        if (cpus > 0 && (least_cpus == 0 || cpus < least_cpus))
            least_cpus = cpus;
    }
    if (least_cpus > 0)
        check_passed(checks, "quotas", "Throttling can be seen; the quota is %.3g CPUs.",
                     least_cpus);
    else
        check_passed(checks, "quotas", "Throttling can be seen; no CPU quota is in view.");
}
