// What /proc says of the target's tasks, where no record does.
#include "profiler/host/clock.h"
#include "profiler/host/proc.h"
#include "profiler/session/tasks.h"
#include "profiler/session/tasks_state.h"

struct announcement {
    const GArray *sources;
    struct live_process *process;
};

static void announce_mapping(const struct mapping *mapping, void *data)
{
    const struct announcement *to = data;
    if (mapping)
        SOURCES_NOTIFY(to->sources, mapped, to->process, mapping)
}

void tasks_read_maps(struct tasks *tasks, struct live_process *process)
{
    space_read_maps(process->space, announce_mapping,
                    &(struct announcement){tasks->sources, process});
    process->maps_read_ns = clock_now_ns();
}

// A new process is of `family`, or if that is 0 of its parent's.
static struct live_thread *discover(struct tasks *tasks, pid_t pid, pid_t tid, uint32_t family,
                                    int64_t time_ns)
{
    struct proc_stat stat, leader;
    if (!proc_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return NULL;
    struct live_process *process = tasks_process(tasks, pid);
    if (process)
        return tasks_begin_thread(tasks, process, tid, stat.name, STATE_UNKNOWN, time_ns);
    if (!proc_stat(pid, pid, &leader))
        return NULL;

    const struct live_process *parent = tasks_process(tasks, leader.parent);
    int64_t cpu_ns = proc_cpu_ns(pid);
    const struct descent descent = {.family = parent && !family ? parent->family : family,
                                    .cpu_before_ns = MAX(0, cpu_ns)};
    struct process row = {.id = writer_new_id(tasks->writer, TABLE_PROCESS),
                          .pid = pid,
                          .parent_id = parent ? parent->row.id : 0,
                          .name = leader.name,
                          .start_ns = time_ns};
    process = tasks_begin_process(tasks, row, &descent);
    struct live_thread *thread =
        tasks_begin_thread(tasks, process, tid, stat.name, STATE_UNKNOWN, time_ns);
    tasks_read_maps(tasks, process);
    return thread;
}

struct live_thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns)
{
    return discover(tasks, pid, tid, 0, time_ns);
}

// Whether its pid has gone to a later process.
static bool is_replaced(const struct live_process *process)
{
    struct proc_stat stat;
    pid_t pid = (pid_t)process->row.pid;
    return process->row.start_ticks != NONE && proc_stat(pid, pid, &stat) &&
           stat.start_ticks != process->row.start_ticks;
}

static void refresh_known(struct tasks *tasks, int64_t time_ns)
{
    for (guint i = tasks->processes->len; i-- > 0;) {
        struct live_process *process = tasks->processes->pdata[i];
        for (guint n = process->threads->len; n-- > 0;) {
            struct live_thread *thread = process->threads->pdata[n];
            if (!proc_is_running((pid_t)process->row.pid, (pid_t)thread->row.tid))
                tasks_end_thread(tasks, thread, time_ns);
        }
        if (process->threads->len == 0 || is_replaced(process))
            tasks_end_process(tasks, process, process->threads->len > 0, time_ns);
        else
            tasks_read_maps(tasks, process);
    }
}

static void discover_trees(struct tasks *tasks, GArray *pids, uint32_t family, int64_t time_ns)
{
    proc_add_descendants(pids);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(GArray) tids = proc_threads(pid);
        for (guint n = 0; n < tids->len; n++)
            if (!tasks_thread(tasks, g_array_index(tids, pid_t, n)))
                discover(tasks, pid, g_array_index(tids, pid_t, n), family, time_ns);
    }
}

void tasks_adopt(struct tasks *tasks, pid_t root, uint32_t family, int64_t time_ns)
{
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof root), &root, 1);
    discover_trees(tasks, pids, family, time_ns);
}

// A command keeps its pid until we wait for it, so that is never a stranger's.
void tasks_scan(struct tasks *tasks, pid_t command, int64_t time_ns)
{
    refresh_known(tasks, time_ns);
    g_autoptr(GArray) pids = tasks_pids(tasks, command);
    discover_trees(tasks, pids, 0, time_ns);
}
