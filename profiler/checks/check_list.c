#include "profiler/checks/check_list.h"

#include "profiler/sources/cgroup.h"
#include "profiler/sources/wakeup_source.h"
#include "schema/rows.h"

#include <unistd.h>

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
    return !in_first_pid_namespace() || access("/.dockerenv", F_OK) == 0 ||
           access("/run/.containerenv", F_OK) == 0 || g_getenv("KUBERNETES_SERVICE_HOST");
}

char *remedy_for_capability(const char *capability)
{
    if (in_container())
        return g_strdup_printf("Run as root in a container started with --cap-add %s (in "
                               "Kubernetes, under securityContext.capabilities.add), or record "
                               "from the host.",
                               capability);
    if (geteuid() != 0)
        return g_strdup_printf("Use sudo, or run with CAP_%s (in a systemd unit, "
                               "AmbientCapabilities=CAP_%s).",
                               capability, capability);
    return g_strdup_printf("Root is confined here. Keep CAP_%s (in a systemd unit, under "
                           "CapabilityBoundingSet=), and look for a seccomp filter, an SELinux or "
                           "AppArmor rule, or /sys/kernel/security/lockdown.",
                           capability);
}

char *remedy_for_tracefs(void)
{
    return geteuid() == 0 || in_container() ? remedy_for_capability("SYS_ADMIN")
                                            : g_strdup("Use sudo.");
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
