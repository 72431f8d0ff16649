#include "profiler/host/proc.h"

#include "profiler/host/clock.h"
#include "profiler/host/files.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

bool proc_exists(pid_t pid)
{
    return HOST_NUMBER(getpgid(pid) >= 0 || errno != ESRCH, true, "group of %d", pid);
}

bool proc_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    enum { STATE, PARENT, FLAGS = 6, START_TICKS = 19 }; // fields after the name
    enum { PF_KTHREAD = 0x200000 };
    g_autofree char *text = host_read(NULL, "/proc/%d/task/%d/stat", pid, tid);
    // The name may hold anything, brackets too.
    char *open = text ? strchr(text, '(') : NULL, *close = text ? strrchr(text, ')') : NULL;
    if (!open || !close || !close[1])
        return false;
    g_auto(GStrv) fields = g_strsplit(close + 2, " ", START_TICKS + 2);
    if (g_strv_length(fields) <= START_TICKS)
        return false;
    *close = '\0';
    g_strlcpy(stat->name, open + 1, sizeof stat->name);
    stat->state = fields[STATE][0];
    stat->parent = (pid_t)g_ascii_strtoll(fields[PARENT], NULL, 10);
    stat->start_ticks = g_ascii_strtoll(fields[START_TICKS], NULL, 10);
    stat->is_kernel_thread = g_ascii_strtoull(fields[FLAGS], NULL, 10) & PF_KTHREAD;
    return true;
}

bool proc_is_running(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    return proc_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

bool proc_has_exited(pid_t pid, const struct proc_stat *stat)
{
    // The first thread may exit before the others.
    g_autoptr(GArray) threads = stat->state == 'Z' || stat->state == 'X' ? proc_threads(pid) : NULL;
    return threads && threads->len <= 1;
}

// Our helpers leave their parent and take other names, but never exec.
bool proc_is_ours(pid_t pid)
{
    pid_t own_pid = host_pid();
    g_autofree char *own = proc_command_line(own_pid), *its = proc_command_line(pid);
    return pid == own_pid || (own && g_strcmp0(own, its) == 0);
}

pid_t proc_newest_id(void)
{
    g_autofree char *text = host_read(NULL, "/proc/loadavg");
    const char *last = text ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)g_ascii_strtoll(last, NULL, 10) : 0;
}

enum column { LAST = -1, FIRST, EFFECTIVE };

// The number in one column of a line of /proc/PID/status, or 0.
static uint64_t status_number(const char *text, const char *label, enum column column, int base)
{
    const char *at = strstr(text, label);
    uint64_t number = 0;
    at = at ? at + strlen(label) : "";
    for (int i = 0; *at == '\t' && (column == LAST || i <= column); i++)
        number = g_ascii_strtoull(at, (char **)&at, base);
    return number;
}

bool proc_status(pid_t tid, struct proc_status *status)
{
    g_autofree char *text = host_read(NULL, "/proc/%d/status", tid);
    if (!text)
        return false;
    pid_t process = status_number(text, "\nTgid:", FIRST, 10);
    // A kernel without pid namespaces has no NS lines.
    pid_t own_process = status_number(text, "\nNStgid:", LAST, 10);
    pid_t own_pid = status_number(text, "\nNSpid:", LAST, 10);
    *status = (struct proc_status){
        .process = process,
        .own_process = own_process ? own_process : process,
        .own_pid = own_pid ? own_pid : tid,
        .uid = status_number(text, "\nUid:", EFFECTIVE, 10),
        .file_uid = status_number(text, "\nUid:", LAST, 10),
    };
    return true;
}

pid_t proc_process_of(pid_t tid)
{
    struct proc_status status;
    return proc_status(tid, &status) ? status.process : 0;
}

bool proc_check_pid(pid_t pid, GError **error)
{
    pid_t process = proc_process_of(pid);
    if (process == 0 && HOST_NUMBER(kill(pid, 0) == 0, false, "exists %d", pid))
        return stall_fail(error, STALL_ERROR_FAILED,
                          "cannot see process %d in /proc; mount /proc, or use sudo", pid);
    if (process == 0 || process == host_pid())
        return stall_fail(error, STALL_ERROR_FAILED,
                          "there is no process %d; find its pid with ps or pgrep", pid);
    if (process != pid)
        return stall_fail(error, STALL_ERROR_FAILED, "%d is a thread of process %d; use -p %d", pid,
                          process, process);
    struct proc_stat stat;
    return !proc_stat(pid, pid, &stat) || !stat.is_kernel_thread ||
           stall_fail(error, STALL_ERROR_FAILED,
                      "%d is the kernel thread %s; name a process of the service that it holds up",
                      pid, stat.name);
}

char *proc_command_line(pid_t pid)
{
    gsize length = 0;
    char *text = host_read(&length, "/proc/%d/cmdline", pid);
    for (gsize i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return text ? g_strchomp(text) : NULL;
}

static GArray *list_numbers(const char *path)
{
    GArray *numbers = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(HostFolder) folder = host_folder_open(path);
    for (const char *name; (name = host_folder_next(folder));) {
        pid_t number = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

GArray *proc_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_numbers(path);
}

static void add_once(GArray *pids, GHashTable *seen, pid_t pid)
{
    if (g_hash_table_add(seen, GINT_TO_POINTER(pid)) && !proc_is_ours(pid))
        g_array_append_val(pids, pid);
}

static void add_listed_children(GArray *pids, GHashTable *seen, pid_t pid)
{
    g_autoptr(GArray) tids = proc_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        g_autofree char *list =
            host_read(NULL, "/proc/%d/task/%d/children", pid, g_array_index(tids, pid_t, i));
        for (char *at = list; at && g_ascii_isdigit(*at); at += *at == ' ')
            add_once(pids, seen, (pid_t)strtol(at, &at, 10));
    }
}

// For a kernel that does not list children: every process's parent, as pairs.
static GArray *read_parents(void)
{
    g_autoptr(GArray) all = list_numbers("/proc");
    GArray *pairs = g_array_new(false, false, 2 * sizeof(pid_t));
    for (guint i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, pid_t, i);
        struct proc_stat stat;
        if (proc_stat(pid, pid, &stat))
            g_array_append_vals(pairs, (pid_t[]){pid, stat.parent}, 1);
    }
    return pairs;
}

void proc_add_descendants(GArray *pids)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++)
        g_hash_table_add(seen, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
    g_autoptr(GArray) pairs =
        host_allows("/proc/thread-self/children", F_OK) ? NULL : read_parents();

    for (guint i = 0; i < pids->len; i++) {
        pid_t parent = g_array_index(pids, pid_t, i);
        if (!pairs)
            add_listed_children(pids, seen, parent);
        for (guint n = 0; pairs && n < pairs->len; n++)
            if (g_array_index(pairs, pid_t, 2 * n + 1) == parent)
                add_once(pids, seen, g_array_index(pairs, pid_t, 2 * n));
    }
}

static int count_allowed_cpus(pid_t pid)
{
    enum { CPU_LIMIT = 8192, THREAD_LIMIT = 256 };
    cpu_set_t all[CPU_LIMIT / CPU_SETSIZE] = {0}, one[CPU_LIMIT / CPU_SETSIZE];
    if (sched_getaffinity(pid, sizeof all, all) != 0)
        return 0;
    if (CPU_COUNT_S(sizeof all, all) >= sysconf(_SC_NPROCESSORS_ONLN))
        return CPU_COUNT_S(sizeof all, all);

    // A program may pin each thread to a CPU of its own, the main one too.
    g_autoptr(GArray) tids = proc_threads(pid);
    for (guint i = 0; i < MIN(tids->len, THREAD_LIMIT); i++)
        if (sched_getaffinity(g_array_index(tids, pid_t, i), sizeof one, one) == 0)
            CPU_OR_S(sizeof all, all, all, one);
    return CPU_COUNT_S(sizeof all, all);
}

int proc_affinity(pid_t pid)
{
    return (int)HOST_NUMBER(count_allowed_cpus(pid), 0, "cpus %d", pid);
}

static int64_t read_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : NONE;
}

int64_t proc_cpu_ns(pid_t pid)
{
    return HOST_NUMBER(read_cpu_ns(pid), NONE, "cpu time %d", pid);
}
