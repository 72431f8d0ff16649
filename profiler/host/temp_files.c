#include "profiler/host/temp_files.h"

#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/host.h"
#include "profiler/host/proc.h"
#include "profiler/host/remote.h"

#include <fcntl.h>
#include <unistd.h>

#define MAP_PATTERN "/tmp/perf-{pid}.map"

struct expected {
    int folder_fd; // it stays good after the process, and its mount namespace, have gone
    char *name;
    uid_t owner;
    time_t since_s;
};

static void remove_if_ours(const struct expected *expected, const char *name)
{
    struct stat status;
    // File times come from a coarser clock, which may lag.
    if (fstatat(expected->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode) && status.st_uid == expected->owner &&
        status.st_mtime >= expected->since_s - 1)
        unlinkat(expected->folder_fd, name, 0);
}

static void remove_matches(const struct expected *expected)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", expected->folder_fd);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_pattern_match_simple(expected->name, name))
            remove_if_ours(expected, name);
}

static void expected_remove(void *data)
{
    struct expected *expected = data;
    if (strpbrk(expected->name, "*?"))
        remove_matches(expected);
    else
        remove_if_ours(expected, expected->name);
    file_close(expected->folder_fd);
    g_free(expected->name);
    g_free(expected);
}

GPtrArray *temp_files_new(void)
{
    return g_ptr_array_new_with_free_func(expected_remove);
}

static char *expand(const char *pattern, pid_t own_pid)
{
    g_autofree char *number = g_strdup_printf("%d", own_pid);
    GString *path = g_string_new(pattern);
    g_string_replace(path, "{pid}", number, 0);
    return g_string_free(path, false);
}

static void expect(GPtrArray *temp_files, pid_t pid, const char *pattern, time_t since_s)
{
    // Of a process that has gone already, the best guess is that it lived as we do.
    struct proc_status status = {.own_pid = pid, .uid = geteuid()};
    proc_status(pid, &status);
    g_autofree char *path = expand(pattern, status.own_pid);
    g_autofree char *folder = g_path_get_dirname(path);
    int folder_fd = remote_locate(pid, folder);
    struct expected *expected = g_new(struct expected, 1);
    *expected = (struct expected){folder_fd >= 0 ? folder_fd : file_locate(-1, folder),
                                  g_path_get_basename(path), status.uid, since_s};
    g_ptr_array_add(temp_files, expected);
}

void temp_files_expect(GPtrArray *temp_files, pid_t pid, const char *pattern, time_t since_s)
{
    HOST_DO(expect(temp_files, pid, pattern, since_s));
}

bool temp_files_expect_new_map(GPtrArray *temp_files, pid_t pid)
{
    struct proc_status status;
    if (!proc_status(pid, &status))
        return false;
    g_autofree char *path = expand(MAP_PATTERN, status.own_pid);
    bool is_new = !remote_stat(pid, path, &(struct stat){0});
    if (is_new)
        temp_files_expect(temp_files, pid, MAP_PATTERN, clock_unix_s());
    return is_new;
}
