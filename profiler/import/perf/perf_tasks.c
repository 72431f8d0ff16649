#include "profiler/import/perf/perf_tasks.h"

#include "profiler/import/notes.h"

#include <string.h>

// Past this, the rows are written, and a task that comes again gets another.
#define THREADS_REMEMBERED 100000
#define PROCESS_LIMIT 200000

struct perf_tasks *perf_tasks_new(struct job *job, int64_t line_number)
{
    struct perf_tasks *tasks = g_new(struct perf_tasks, 1);
    *tasks = (struct perf_tasks){
        .job = job,
        .number = job_begin_run(job, line_number),
        .seen = NOTHING_SEEN,
        .cpus = NONE,
        .processes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
    };
    return tasks;
}

static void copy_name(char name[static PERF_NAME_BYTES], struct slice comm)
{
    size_t length = MIN(comm.length, PERF_NAME_BYTES - 1);
    if (length == 0)
        return;
    memcpy(name, comm.start, length);
    name[length] = 0;
}

static struct perf_process *find_process(struct perf_tasks *tasks, int64_t pid)
{
    struct perf_process *process = g_hash_table_lookup(tasks->processes, &pid);
    if (process)
        return process;
    if (g_hash_table_size(tasks->processes) == PROCESS_LIMIT)
        job_fail(tasks->job,
                 "it has over %d processes, which is the limit; choose some with perf script "
                 "--comms or --time",
                 PROCESS_LIMIT);
    process = g_new(struct perf_process, 1);
    *process = (struct perf_process){writer_new_id(tasks->job->writer, TABLE_PROCESS), pid};
    g_hash_table_insert(tasks->processes, &process->pid, process);
    return process;
}

static void write_thread(struct perf_tasks *tasks, const struct perf_thread *thread)
{
    const struct perf_process *process =
        thread->process ? thread->process : find_process(tasks, NONE);
    writer_put(tasks->job->writer, TABLE_THREAD,
               &(struct thread){thread->id, process->id, thread->tid < 0 ? NONE : thread->tid,
                                *thread->name ? thread->name : NULL,
                                span_has_any(tasks->seen) ? tasks->seen.start_ns : NONE, NONE});
}

static void write_threads(struct perf_tasks *tasks)
{
    g_autoptr(GList) threads = g_hash_table_get_values(tasks->threads);
    for (const GList *item = threads; item; item = item->next)
        write_thread(tasks, item->data);
    g_hash_table_remove_all(tasks->threads);
}

struct perf_thread *perf_tasks_thread(struct perf_tasks *tasks, int64_t tid, struct slice comm)
{
    struct perf_thread *thread = g_hash_table_lookup(tasks->threads, &tid);
    if (!thread) {
        if (g_hash_table_size(tasks->threads) >= THREADS_REMEMBERED)
            write_threads(tasks);
        thread = g_new(struct perf_thread, 1);
        *thread = (struct perf_thread){writer_new_id(tasks->job->writer, TABLE_THREAD), tid};
        g_hash_table_insert(tasks->threads, &thread->tid, thread);
    }
    copy_name(thread->name, comm);
    return thread;
}

struct perf_thread *perf_tasks_sampled(struct perf_tasks *tasks, const struct perf_header *header)
{
    // The kernel's idle task is no part of any program.
    int64_t pid = header->tid == 0 ? 0 : header->pid < 0 ? NONE : header->pid;
    struct perf_thread *thread = perf_tasks_thread(tasks, header->tid, (struct slice){0});
    // Tids come round again, and every thread that is exiting has -1.
    if (thread->process && pid != NONE && thread->process->pid != pid) {
        write_thread(tasks, thread);
        *thread =
            (struct perf_thread){writer_new_id(tasks->job->writer, TABLE_THREAD), header->tid};
    }
    copy_name(thread->name, header->comm);
    if (!thread->process)
        thread->process = find_process(tasks, pid);
    struct perf_process *process = thread->process;
    // A launched command is perf itself until its exec.
    if (!*process->name || header->tid == header->pid || g_str_has_prefix(process->name, "perf"))
        copy_name(process->name, header->comm);
    return thread;
}

void perf_tasks_switch(struct perf_tasks *tasks, struct perf_thread *thread, int64_t time_ns,
                       enum thread_state state)
{
    if (thread->tid <= 0 || time_ns == NONE)
        return;
    if (state == STATE_ASLEEP || state == STATE_PREEMPTED) {
        tasks->switches_out += thread->state != STATE_UNKNOWN;
        tasks->unannounced += thread->state != STATE_UNKNOWN && thread->state != STATE_RUNNING;
    }
    if (state != STATE_WOKEN) {
        thread->state = state;
        tasks->switches++;
    }
    writer_put(tasks->job->writer, TABLE_SWITCH, &(struct transition){time_ns, thread->id, state});
}

static void cover(const struct perf_tasks *tasks, const struct perf_process *process,
                  struct span life, enum source source, enum evidence evidence)
{
    job_cover(tasks->job, process->id, source, evidence, life);
}

// A tracepoint on one process sees its threads leave a CPU, and not come back.
static bool has_whole_switches(const struct perf_tasks *tasks)
{
    enum { PERCENT_LOST = 5 }; // any dump may lack a few
    return tasks->switches > 0 && tasks->unannounced * 100 <= tasks->switches_out * PERCENT_LOST;
}

static void cover_process(const struct perf_tasks *tasks, const struct perf_process *process,
                          struct span life)
{
    static const struct {
        enum role role;
        enum source source;
    } by_frames[] = {{ROLE_ASSIST, SOURCE_ASSIST},
                     {ROLE_SWEEP, SOURCE_SWEEP},
                     {ROLE_LOCAL_GC, SOURCE_LOCAL_GC},
                     {ROLE_BACKGROUND, SOURCE_BACKGROUND}};
    bool has_callers = tasks->has_clock && tasks->has_callers;
    for (size_t i = 0; has_callers && process->runtime && i < G_N_ELEMENTS(by_frames); i++)
        if (process->runtime->roles & ROLE_BIT(by_frames[i].role))
            cover(tasks, process, life, by_frames[i].source, EVIDENCE_SAMPLED);
    // With no frame pointers perf cannot reach a pause's frames, so their absence shows nothing.
    if (has_callers && process->has_pause_frames && process->runtime &&
        process->runtime->roles & ROLE_BIT(ROLE_PAUSE))
        cover(tasks, process, life, SOURCE_PAUSES, EVIDENCE_SAMPLED);
    if (tasks->has_clock)
        cover(tasks, process, life, SOURCE_SAMPLES, EVIDENCE_SAMPLED);
    if (has_callers && tasks->has_kernel)
        cover(tasks, process, life, SOURCE_KERNEL_SAMPLES, EVIDENCE_SAMPLED);
    if (!has_whole_switches(tasks))
        return;
    cover(tasks, process, life, SOURCE_SWITCHES, EVIDENCE_LOGGED);
    if (tasks->has_wakeups)
        cover(tasks, process, life, SOURCE_WAKEUPS, EVIDENCE_LOGGED);
    if (tasks->has_switch_stacks)
        cover(tasks, process, life, SOURCE_SWITCH_STACKS, EVIDENCE_LOGGED);
}

void perf_tasks_end(struct perf_tasks *tasks, bool among_others)
{
    struct job *job = tasks->job;
    if (g_hash_table_size(tasks->threads) > 1 &&
        g_hash_table_contains(tasks->processes, &(int64_t){NONE}))
        job_note(job, &note_perf_script_no_pids, NULL);
    if (tasks->switches && !has_whole_switches(tasks))
        job_note(job, &note_perf_script_no_returns, NULL);
    write_threads(tasks);
    // A span is half-open, and this one has to hold the last sample.
    struct span life =
        span_has_any(tasks->seen)
            ? job_end_run(job, (struct span){tasks->seen.start_ns, tasks->seen.end_ns + 1})
            : (struct span){NONE, NONE};
    g_autoptr(GList) processes = g_hash_table_get_values(tasks->processes);
    for (const GList *item = processes; item; item = item->next) {
        const struct perf_process *process = item->data;
        writer_put(job->writer, TABLE_PROCESS,
                   &(struct process){.id = process->id,
                                     .pid = process->pid == NONE && among_others ? tasks->number
                                                                                 : process->pid,
                                     .start_ticks = NONE,
                                     .exec_number = NONE,
                                     .name = *process->name ? process->name : NULL,
                                     .runtime = process->runtime ? process->runtime->name : NULL,
                                     .start_ns = life.start_ns,
                                     .end_ns = life.end_ns,
                                     .cpu_ns = NONE});
        cover_process(tasks, process, life);
        job_processors(job, process->id, PROCESSORS_AFFINITY, life.start_ns, tasks->cpus);
        job_commit(job);
    }
    g_hash_table_unref(tasks->processes);
    g_hash_table_unref(tasks->threads);
    g_free(tasks);
}
