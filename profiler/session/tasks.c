#include "profiler/session/tasks.h"

#include "profiler/host/proc.h"
#include "profiler/notes.h"
#include "schema/holdback.h"

// So many births have rows whatever becomes of them, and after that one in each period.
#define FREE_BIRTHS 1000
#define BIRTH_PERIOD_NS (100 * NS_PER_MS)
#define POLLED_PROCESSES 64

struct tasks {
    struct writer *writer;
    struct stacks *stacks;
    const GArray *sources;
    GPtrArray *processes;
    GHashTable *by_pid, *by_tid;
    GHashTable *in_exec;  // the processes whose new program has mapped nothing yet
    GHashTable *families; // how many processes each has
    uint32_t adopted;     // the family of what is being discovered, or 0
    int64_t births_ns;    // a period later for each birth that was not held back
    guint next_polled;
};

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

// An id for a task that has just been born.
static uint32_t count_birth(struct tasks *tasks, enum table_id table, int64_t time_ns)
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

// `row` has the id, pid, name, parent, exec number and start. `forker` is the thread that forked
// it.
static struct live_process *begin_process(struct tasks *tasks, struct process row,
                                          const struct live_thread *forker, uint32_t family,
                                          int64_t cpu_before_ns)
{
    const struct live_process *origin = forker ? forker->process : NULL;
    pid_t pid = (pid_t)row.pid;
    struct proc_stat stat;
    row.name = g_strdup(row.name);
    row.start_ticks = proc_stat(pid, pid, &stat) ? stat.start_ticks : NONE;
    row.end_ns = row.cpu_ns = NONE;

    struct live_process *process = g_new(struct live_process, 1);
    *process = (struct live_process){.row = row,
                                     .space = origin ? space_fork(origin->space, pid, row.id)
                                                     : space_new(tasks->stacks, pid, row.id),
                                     .origin = origin,
                                     .origin_tid = forker ? (pid_t)forker->row.tid : 0,
                                     .family = family,
                                     .threads = g_ptr_array_new_with_free_func(thread_free),
                                     .cpu_before_ns = cpu_before_ns};
    g_ptr_array_add(tasks->processes, process);
    count_family(tasks, family, 1);
    g_hash_table_insert(tasks->by_pid, GINT_TO_POINTER(pid), process);
    writer_put(tasks->writer, TABLE_PROCESS, &process->row);

    // One that is gone already most likely had its parent's mask, or ours.
    int cpus = proc_affinity(pid);
    set_cpus(tasks, process, cpus ? cpus : origin ? origin->cpus : proc_affinity(0), row.start_ns);
    SOURCES_NOTIFY(tasks->sources, process_began, process)
    process->origin = NULL;
    return process;
}

static struct live_thread *begin_thread(struct tasks *tasks, struct live_process *process,
                                        pid_t tid, const char *name, enum thread_state state,
                                        int64_t time_ns)
{
    uint32_t id = state == STATE_UNKNOWN ? writer_new_id(tasks->writer, TABLE_THREAD)
                                         : count_birth(tasks, TABLE_THREAD, time_ns);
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

static void end_thread(struct tasks *tasks, struct live_thread *thread, int64_t time_ns)
{
    if (thread->state == STATE_RUNNING) // an exit has no switch record
        thread->process->switched_cpu_ns += MAX(0, time_ns - thread->state_ns);
    thread->row.end_ns = time_ns;
    SOURCES_NOTIFY(tasks->sources, thread_ended, thread)
    writer_put(tasks->writer, TABLE_THREAD, &thread->row);
    g_hash_table_remove(tasks->by_tid, GINT_TO_POINTER((pid_t)thread->row.tid));
    g_ptr_array_remove_fast(thread->process->threads, thread);
}

// The CPU clock runs on through an exec, so it is not asked about a program that one replaced.
static bool update_cpu_time(struct live_process *process, bool ask_kernel)
{
    int64_t total_ns = ask_kernel ? proc_cpu_ns((pid_t)process->row.pid) : NONE;
    int64_t before_ns = process->row.cpu_ns;
    if (total_ns != NONE)
        process->row.cpu_ns = MAX(before_ns, MAX(0, total_ns - process->cpu_before_ns));
    else if (process->switched_cpu_ns > 0)
        process->row.cpu_ns = MAX(before_ns, process->switched_cpu_ns);
    return process->row.cpu_ns != before_ns;
}

// `is_succeeded` if another program has its pid. Returns its CPU time since it was forked.
static int64_t end_process(struct tasks *tasks, struct live_process *process, bool is_succeeded,
                           int64_t time_ns)
{
    process->is_succeeded = is_succeeded;
    while (process->threads->len > 0)
        end_thread(tasks, process->threads->pdata[process->threads->len - 1], time_ns);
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

static void on_fork(struct tasks *tasks, const struct record *record)
{
    if (tasks_thread(tasks, record->task.tid)) // a scan found it first
        return;
    const struct live_thread *parent = tasks_thread(tasks, record->task.parent_tid);
    struct live_process *process = tasks_process(tasks, record->task.pid);
    if (!parent) {
        tasks_discover(tasks, record->task.pid, record->task.tid, record->time_ns);
        return;
    }
    if (!process) {
        struct process row = {.id = count_birth(tasks, TABLE_PROCESS, record->time_ns),
                              .pid = record->task.pid,
                              .parent_id = parent->process->row.id,
                              .name = parent->process->row.name,
                              .start_ns = record->time_ns};
        process = begin_process(tasks, row, parent, parent->process->family, 0);
    }
    begin_thread(tasks, process, record->task.tid, parent->row.name, STATE_WOKEN, record->time_ns);
}

static void on_exec(struct tasks *tasks, const struct record *record)
{
    struct process row = {
        .pid = record->task.pid, .name = record->task.name, .start_ns = record->time_ns};
    struct live_process *old = tasks_process(tasks, record->task.pid);
    int64_t cpu_before_ns = 0;
    uint32_t family = old ? old->family : 0;
    if (old) {
        if (old->row.start_ns >= record->time_ns) // told twice, or a scan saw the new program
            return;
        row.parent_id = old->row.id;
        row.exec_number = old->row.exec_number + 1;
        cpu_before_ns = end_process(tasks, old, true, record->time_ns);
    }
    row.id = count_birth(tasks, TABLE_PROCESS, record->time_ns);
    struct live_process *process = begin_process(tasks, row, NULL, family, cpu_before_ns);
    begin_thread(tasks, process, record->task.tid, row.name, STATE_RUNNING, record->time_ns);
    g_hash_table_add(tasks->in_exec, process);
}

static void on_rename(struct tasks *tasks, const struct record *record)
{
    struct live_thread *thread = tasks_thread(tasks, record->task.tid);
    if (!thread)
        return;
    g_free((char *)thread->row.name);
    thread->row.name = g_strdup(record->task.name);
    writer_put(tasks->writer, TABLE_THREAD, &thread->row);
}

static void on_exit_record(struct tasks *tasks, const struct record *record)
{
    struct live_thread *thread = tasks_thread(tasks, record->task.tid);
    // The kernel reports an exit where it takes our events from a program that gains privileges.
    if (thread && g_hash_table_contains(tasks->in_exec, thread->process))
        writer_add_note(tasks->writer, &note_process_privileged, 0, record->time_ns,
                        thread->process->row.name);
    if (thread && thread->process->threads->len == 1)
        end_process(tasks, thread->process, false, record->time_ns);
    else if (thread)
        end_thread(tasks, thread, record->time_ns);
}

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

static void on_mapping(struct tasks *tasks, const struct record *record)
{
    struct live_process *process = tasks_process(tasks, record->pid);
    struct mapping mapping = record->mapping;
    mapping.time_ns = record->time_ns;
    g_hash_table_remove(tasks->in_exec, process);
    if (process)
        announce_mapping(space_map(process->space, &mapping),
                         &(struct announcement){tasks->sources, process});
}

void tasks_follow(struct tasks *tasks, const struct record *record)
{
    if (record->type == RECORD_FORK)
        on_fork(tasks, record);
    else if (record->type == RECORD_EXIT)
        on_exit_record(tasks, record);
    else if (record->type == RECORD_MAPPING)
        on_mapping(tasks, record);
    else if (record->type == RECORD_EXEC)
        on_exec(tasks, record);
    else if (record->type == RECORD_RENAME)
        on_rename(tasks, record);
}

static void read_maps(struct tasks *tasks, struct live_process *process)
{
    space_read_maps(process->space, announce_mapping,
                    &(struct announcement){tasks->sources, process});
}

struct live_thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct proc_stat stat, leader;
    if (!proc_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return NULL;
    struct live_process *process = tasks_process(tasks, pid);
    if (process)
        return begin_thread(tasks, process, tid, stat.name, STATE_UNKNOWN, time_ns);
    if (!proc_stat(pid, pid, &leader))
        return NULL;

    const struct live_process *parent = tasks_process(tasks, leader.parent);
    uint32_t family = parent && !tasks->adopted ? parent->family : tasks->adopted;
    struct process row = {.id = writer_new_id(tasks->writer, TABLE_PROCESS),
                          .pid = pid,
                          .parent_id = parent ? parent->row.id : 0,
                          .name = leader.name,
                          .start_ns = time_ns};
    process = begin_process(tasks, row, NULL, family, MAX(0, proc_cpu_ns(pid)));
    struct live_thread *thread =
        begin_thread(tasks, process, tid, stat.name, STATE_UNKNOWN, time_ns);
    read_maps(tasks, process);
    return thread;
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
                end_thread(tasks, thread, time_ns);
        }
        if (process->threads->len == 0 || is_replaced(process))
            end_process(tasks, process, process->threads->len > 0, time_ns);
        else
            read_maps(tasks, process);
    }
}

static void discover_trees(struct tasks *tasks, GArray *pids, int64_t time_ns)
{
    proc_add_descendants(pids);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(GArray) tids = proc_threads(pid);
        for (guint n = 0; n < tids->len; n++)
            if (!tasks_thread(tasks, g_array_index(tids, pid_t, n)))
                tasks_discover(tasks, pid, g_array_index(tids, pid_t, n), time_ns);
    }
}

void tasks_adopt(struct tasks *tasks, pid_t root, uint32_t family, int64_t time_ns)
{
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof root), &root, 1);
    tasks->adopted = family;
    discover_trees(tasks, pids, time_ns);
    tasks->adopted = 0;
}

// A command keeps its pid until we wait for it, so that is never a stranger's.
void tasks_scan(struct tasks *tasks, pid_t command, int64_t time_ns)
{
    refresh_known(tasks, time_ns);
    g_autoptr(GArray) pids = tasks_pids(tasks, command);
    discover_trees(tasks, pids, time_ns);
}

void tasks_poll(struct tasks *tasks, int64_t now_ns, bool all)
{
    guint count = tasks->processes->len;
    for (guint i = 0; i < count && (all || i < POLLED_PROCESSES); i++) {
        struct live_process *process = tasks->processes->pdata[tasks->next_polled++ % count];
        set_cpus(tasks, process, proc_affinity((pid_t)process->row.pid),
                 MAX(now_ns, process->row.start_ns));
        if (update_cpu_time(process, true))
            writer_put(tasks->writer, TABLE_PROCESS, &process->row);
    }
}
