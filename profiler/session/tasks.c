#include "profiler/session/tasks.h"

#include "profiler/host/proc.h"
#include "profiler/notes.h"
#include "profiler/session/tasks_state.h"
#include "schema/holdback.h"

// So many births have rows whatever becomes of them, and after that one in each period.
#define FREE_BIRTHS 1000
#define BIRTH_PERIOD_NS (100 * NS_PER_MS)
// What one poll may take, counted in threads: the kernel visits each for its process's CPU time.
#define POLL_CREDIT 2048
#define POLL_PRICE_OF_PROCESS 32

struct tasks *tasks_new(struct writer *writer, struct stacks *stacks, const GArray *sources)
{
    struct tasks *tasks = g_new(struct tasks, 1);
    *tasks = (struct tasks){writer,
                            stacks,
                            sources,
                            g_ptr_array_new(),
                            g_hash_table_new(NULL, NULL),
                            g_hash_table_new(NULL, NULL),
                            g_hash_table_new(NULL, NULL),
                            g_hash_table_new(NULL, NULL)};
    return tasks;
}

static void thread_free(gpointer data)
{
    struct live_thread *thread = data;
    g_free((char *)thread->row.name);
    g_free(thread);
}

static void process_free(gpointer data)
{
    struct live_process *process = data;
    space_free(process->space);
    g_ptr_array_unref(process->threads);
    g_free((char *)process->row.name);
    g_free(process);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    g_ptr_array_set_free_func(tasks->processes, process_free);
    g_ptr_array_unref(tasks->processes);
    g_hash_table_unref(tasks->by_pid);
    g_hash_table_unref(tasks->by_tid);
    g_hash_table_unref(tasks->in_exec);
    g_hash_table_unref(tasks->families);
    g_free(tasks);
}

const GPtrArray *tasks_processes(const struct tasks *tasks)
{
    return tasks->processes;
}

GArray *tasks_pids(const struct tasks *tasks, pid_t command)
{
    GArray *pids =
        g_array_append_vals(g_array_new(false, false, sizeof(pid_t)), &command, command != 0);
    for (guint i = 0; i < tasks->processes->len; i++) {
        pid_t pid = (pid_t)((const struct live_process *)tasks->processes->pdata[i])->row.pid;
        if (pid != command)
            g_array_append_val(pids, pid);
    }
    return pids;
}

guint tasks_thread_count(const struct tasks *tasks)
{
    return g_hash_table_size(tasks->by_tid);
}

struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid)
{
    return g_hash_table_lookup(tasks->by_tid, GINT_TO_POINTER(tid));
}

struct live_process *tasks_process(const struct tasks *tasks, pid_t pid)
{
    return g_hash_table_lookup(tasks->by_pid, GINT_TO_POINTER(pid));
}

static void count_family(struct tasks *tasks, uint32_t family, int change)
{
    void *key = GUINT_TO_POINTER(family);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(tasks->families, key)) + change;
    if (count > 0)
        g_hash_table_insert(tasks->families, key, GINT_TO_POINTER(count));
    else
        g_hash_table_remove(tasks->families, key);
}

bool tasks_may_have_family(const struct tasks *tasks, uint32_t family)
{
    return g_hash_table_contains(tasks->families, GUINT_TO_POINTER(family)) ||
           g_hash_table_contains(tasks->families, NULL);
}

uint32_t tasks_count_birth(struct tasks *tasks, enum table_id table, int64_t time_ns)
{
    uint32_t id = writer_new_id(tasks->writer, table);
    tasks->births_ns = MAX(tasks->births_ns, time_ns - FREE_BIRTHS * BIRTH_PERIOD_NS);
    if (tasks->births_ns < time_ns)
        tasks->births_ns += BIRTH_PERIOD_NS;
    else
        holdback_hold(writer_holdback(tasks->writer), table, id);
    return id;
}

void tasks_flush(struct tasks *tasks, int64_t now_ns, bool last)
{
    if (holdback_settle(writer_holdback(tasks->writer), now_ns, last) > 0)
        writer_add_note(tasks->writer, &note_tasks_brief, 0, NONE, NULL,
                        NOTE_NUMBER("brief_ms", (int)(HOLDBACK_BRIEF_NS / NS_PER_MS)));
}

static void set_cpus(struct tasks *tasks, struct live_process *process, int cpus, int64_t time_ns)
{
    if (cpus <= 0 || cpus == process->cpus)
        return;
    process->cpus = cpus;
    writer_put(tasks->writer, TABLE_PROCESSORS,
               &(struct processors){process->row.id, PROCESSORS_AFFINITY, time_ns, cpus});
}

struct live_process *tasks_begin_process(struct tasks *tasks, struct process row,
                                         const struct descent *descent)
{
    const struct live_thread *forker = descent->forker;
    const struct live_process *origin = forker ? forker->process : NULL;
    pid_t pid = (pid_t)row.pid;
    struct proc_stat stat;
    bool is_gone = descent->is_gone || !proc_exists(pid) || !proc_stat(pid, pid, &stat);
    row.name = g_strdup(row.name);
    row.start_ticks = is_gone ? NONE : stat.start_ticks;
    row.end_ns = row.cpu_ns = NONE;

    struct live_process *process = g_new(struct live_process, 1);
    *process = (struct live_process){.row = row,
                                     .space = origin ? space_fork(origin->space, pid, row.id)
                                                     : space_new(tasks->stacks, pid, row.id),
                                     .origin = origin,
                                     .origin_tid = forker ? (pid_t)forker->row.tid : 0,
                                     .family = descent->family,
                                     .threads = g_ptr_array_new_with_free_func(thread_free),
                                     .cpu_before_ns = descent->cpu_before_ns,
                                     .is_gone = is_gone};
    g_ptr_array_add(tasks->processes, process);
    count_family(tasks, process->family, 1);
    g_hash_table_insert(tasks->by_pid, GINT_TO_POINTER(pid), process);
    writer_put(tasks->writer, TABLE_PROCESS, &process->row);

    // One that is gone already most likely had its parent's mask, or ours.
    int cpus = is_gone ? 0 : proc_affinity(pid);
    set_cpus(tasks, process, cpus ?: descent->cpus ?: proc_affinity(0), row.start_ns);
    SOURCES_NOTIFY(tasks->sources, process_began, process)
    process->origin = NULL;
    return process;
}

struct live_thread *tasks_begin_thread(struct tasks *tasks, struct live_process *process, pid_t tid,
                                       const char *name, enum thread_state state, int64_t time_ns)
{
    uint32_t id = state == STATE_UNKNOWN ? writer_new_id(tasks->writer, TABLE_THREAD)
                                         : tasks_count_birth(tasks, TABLE_THREAD, time_ns);
    struct live_thread *thread = g_new(struct live_thread, 1);
    *thread = (struct live_thread){.row = {id, process->row.id, tid, g_strdup(name), time_ns, NONE},
                                   .process = process,
                                   .first_state = state,
                                   .state_ns = time_ns};
    g_ptr_array_add(process->threads, thread);
    g_hash_table_insert(tasks->by_tid, GINT_TO_POINTER(tid), thread);
    writer_put(tasks->writer, TABLE_THREAD, &thread->row);
    SOURCES_NOTIFY(tasks->sources, thread_began, thread)
    return thread;
}

void tasks_end_thread(struct tasks *tasks, struct live_thread *thread, int64_t time_ns)
{
    if (thread->state == STATE_RUNNING) // an exit has no switch record
        thread->process->switched_cpu_ns += MAX(0, time_ns - thread->state_ns);
    thread->row.end_ns = time_ns;
    SOURCES_NOTIFY(tasks->sources, thread_ended, thread)
    writer_put(tasks->writer, TABLE_THREAD, &thread->row);
    g_hash_table_remove(tasks->by_tid, GINT_TO_POINTER((pid_t)thread->row.tid));
    GPtrArray *threads = thread->process->threads;
    guint index = threads->len - 1; // the newest end soonest
    while (threads->pdata[index] != thread)
        index--;
    g_ptr_array_remove_index_fast(threads, index);
}

// The CPU clock runs on through an exec, so it is not asked about a program that one replaced.
static bool update_cpu_time(struct live_process *process, bool ask_kernel)
{
    int64_t total_ns =
        ask_kernel && !process->is_gone ? proc_cpu_ns((pid_t)process->row.pid) : NONE;
    int64_t before_ns = process->row.cpu_ns;
    if (total_ns != NONE)
        process->row.cpu_ns = MAX(before_ns, MAX(0, total_ns - process->cpu_before_ns));
    else if (process->switched_cpu_ns > 0)
        process->row.cpu_ns = MAX(before_ns, process->switched_cpu_ns);
    return process->row.cpu_ns != before_ns;
}

int64_t tasks_end_process(struct tasks *tasks, struct live_process *process, bool is_succeeded,
                          int64_t time_ns)
{
    process->is_succeeded = is_succeeded;
    while (process->threads->len > 0)
        tasks_end_thread(tasks, process->threads->pdata[process->threads->len - 1], time_ns);
    update_cpu_time(process, !is_succeeded);
    process->row.end_ns = time_ns;
    SOURCES_NOTIFY(tasks->sources, process_ended, process)
    writer_put(tasks->writer, TABLE_PROCESS, &process->row);

    int64_t cpu_ns = process->cpu_before_ns + MAX(0, process->row.cpu_ns);
    g_hash_table_remove(tasks->by_pid, GINT_TO_POINTER((pid_t)process->row.pid));
    g_hash_table_remove(tasks->in_exec, process);
    g_ptr_array_remove(tasks->processes, process);
    count_family(tasks, process->family, -1);
    process_free(process);
    return cpu_ns;
}

void tasks_poll(struct tasks *tasks, int64_t now_ns, bool all)
{
    guint count = tasks->processes->len;
    tasks->poll_credit = MIN(tasks->poll_credit, 0) + POLL_CREDIT;
    for (guint i = 0; i < count && (all || tasks->poll_credit > 0); i++) {
        struct live_process *process = tasks->processes->pdata[tasks->next_polled++ % count];
        tasks->poll_credit -= POLL_PRICE_OF_PROCESS + (int)process->threads->len;
        set_cpus(tasks, process, proc_affinity((pid_t)process->row.pid),
                 MAX(now_ns, process->row.start_ns));
        if (update_cpu_time(process, true))
            writer_put(tasks->writer, TABLE_PROCESS, &process->row);
    }
}
