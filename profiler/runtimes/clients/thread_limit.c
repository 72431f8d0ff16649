#include "profiler/runtimes/clients/thread_limit.h"

#include "profiler/host/files.h"
#include "profiler/sources/cgroup.h"

// The number after `label` in a small file, or -1 if there is none, as for "max" or "unlimited".
static int64_t read_number(const char *folder, const char *name, const char *label)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char text[8192];
    const char *at = host_read_regular(path, text, sizeof text) > 0 ? strstr(text, label) : NULL;
    at = at ? at + strlen(label) : "";
    at += strspn(at, " \t");
    return g_ascii_isdigit(*at) ? g_ascii_strtoll(at, NULL, 10) : -1;
}

static bool cgroup_limit_is_within(pid_t pid, int count)
{
    g_autofree char *name = cgroup_name("/proc", pid, "pids");
    struct cgroup_place place;
    if (!name || !*name || !cgroup_locate("/proc", pid, name, &place))
        return false;
    g_autofree char *folder = place.folder;
    for (;;) {
        int64_t most = read_number(folder, "pids.max", "");
        if (most >= 0 && read_number(folder, "pids.current", "") > most - count)
            return true;
        char *slash = strrchr(folder + place.mount_length, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
}

static int64_t count_threads_of(int64_t uid)
{
    int64_t count = 0;
    g_autoptr(HostFolder) processes = host_folder_open("/proc");
    for (const char *name; (name = host_folder_next(processes));) {
        g_autofree char *folder = g_build_filename("/proc", name, NULL);
        if (g_ascii_isdigit(*name) && read_number(folder, "status", "\nUid:") == uid)
            count += read_number(folder, "status", "\nThreads:");
    }
    return count;
}

// The limit is on all the threads of its real user, and does not bind root. They are only counted
// if the whole machine has that many.
static bool user_limit_is_within(pid_t pid, int count)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    int64_t uid = read_number(folder, "status", "\nUid:");
    int64_t most = read_number(folder, "limits", "\nMax processes");
    return uid > 0 && most >= 0 && read_number("/proc", "loadavg", "/") > most - count &&
           count_threads_of(uid) > most - count;
}

bool thread_limit_is_within(pid_t pid, int count)
{
    return cgroup_limit_is_within(pid, count) || user_limit_is_within(pid, count);
}
