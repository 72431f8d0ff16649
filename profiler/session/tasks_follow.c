// What the feed's records say of the target's tasks.
#include "profiler/notes.h"
#include "profiler/session/tasks.h"
#include "profiler/session/tasks_state.h"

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
    // A parent that was looked at only after the fork may have had no memory left, as a daemon's.
    bool needs_maps = !process && record->time_ns <= parent->process->maps_read_ns;
    if (!process) {
        struct process row = {.id = tasks_count_birth(tasks, TABLE_PROCESS, record->time_ns),
                              .pid = record->task.pid,
                              .parent_id = parent->process->row.id,
                              .name = parent->process->row.name,
                              .start_ns = record->time_ns};
        process = tasks_begin_process(
            tasks, row, &(struct descent){parent, parent->process->family, parent->process->cpus});
    }
    tasks_begin_thread(tasks, process, record->task.tid, parent->row.name, STATE_WOKEN,
                       record->time_ns);
    if (needs_maps)
        tasks_read_maps(tasks, process);
}

static void on_exec(struct tasks *tasks, const struct record *record)
{
    struct process row = {
        .pid = record->task.pid, .name = record->task.name, .start_ns = record->time_ns};
    struct live_process *old = tasks_process(tasks, record->task.pid);
    struct descent descent = {0};
    if (old) {
        if (old->row.start_ns >= record->time_ns) // told twice, or a scan saw the new program
            return;
        row.parent_id = old->row.id;
        row.exec_number = old->row.exec_number + 1;
        descent = (struct descent){NULL, old->family, old->cpus, .is_gone = old->is_gone};
        descent.cpu_before_ns = tasks_end_process(tasks, old, true, record->time_ns);
    }
    row.id = tasks_count_birth(tasks, TABLE_PROCESS, record->time_ns);
    struct live_process *process = tasks_begin_process(tasks, row, &descent);
    tasks_begin_thread(tasks, process, record->task.tid, row.name, STATE_RUNNING, record->time_ns);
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
        tasks_end_process(tasks, thread->process, false, record->time_ns);
    else if (thread)
        tasks_end_thread(tasks, thread, record->time_ns);
}

static void on_mapping(struct tasks *tasks, const struct record *record)
{
    struct live_process *process = tasks_process(tasks, record->pid);
    struct mapping mapping = record->mapping;
    mapping.time_ns = record->time_ns;
    g_hash_table_remove(tasks->in_exec, process);
    const struct mapping *added = process ? space_map(process->space, &mapping) : NULL;
    if (added)
        SOURCES_NOTIFY(tasks->sources, mapped, process, added)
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
