#include "profiler/import/runs.h"

#include "profiler/import/notes.h"
#include "profiler/runtimes/runtime.h"

// Past this, a name that comes again gets a second row, and memory stays bounded.
#define THREADS_REMEMBERED 50000
#define THREAD_NAME_BYTES 200

struct runs {
    struct job *job;
    const struct run_class *class;
    GHashTable *open; // prefix.stream -> struct run
};

struct runs *runs_new(struct job *job, const struct run_class *class)
{
    struct runs *runs = g_new(struct runs, 1);
    *runs = (struct runs){job, class, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    runtime_write_builtin(class->is_other_make ? NULL : class->runtime, job->writer);
    return runs;
}

static void cover(const struct run *run, enum source source, struct span span)
{
    job_cover(run->job, run->process_id, source, run->evidence, span);
}

static void cover_between_gaps(const struct run *run, struct span life)
{
    for (guint i = 0; i < run->gaps->len; i++) {
        struct span gap = g_array_index(run->gaps, struct span, i);
        cover(run, SOURCE_PAUSES, (struct span){life.start_ns, MIN(gap.start_ns, life.end_ns)});
        life.start_ns = MAX(life.start_ns, gap.end_ns);
    }
    cover(run, SOURCE_PAUSES, life);
}

static void end_run(struct runs *runs, struct run *run, bool among_others)
{
    if (runs->class->end)
        runs->class->end(run);
    if (runs->job->lacks_records)
        run->evidence = EVIDENCE_LOWER_BOUND;
    struct span life = job_end_run(runs->job, run->seen);
    for (enum source source = 0; source <= SOURCE_LOCKS; source++) {
        if (!(run->sources >> source & 1))
            continue;
        if (source == SOURCE_PAUSES)
            cover_between_gaps(run, life);
        else
            cover(run, source, life);
    }
    if (run->has_stalls && !run->has_processors && !runs->job->options->processors)
        writer_add_note(runs->job->writer, &note_input_no_processors, run->process_id, NONE, NULL);
    if (!run->has_processors)
        run_processors(run, PROCESSORS_RUNTIME, life.start_ns, NONE);
    if (among_others && !run->name)
        run->name = g_strdup_printf("run %" G_GINT64_FORMAT, run->number);
    writer_put(runs->job->writer, TABLE_PROCESS,
               &(struct process){.id = run->process_id,
                                 .pid = run->pid == NONE && among_others ? run->number : run->pid,
                                 .start_ticks = NONE,
                                 .exec_number = NONE,
                                 .name = run->name,
                                 .runtime = runs->class->runtime,
                                 .start_ns = life.start_ns,
                                 .end_ns = life.end_ns,
                                 .cpu_ns = NONE});
    g_hash_table_unref(run->threads);
    g_array_unref(run->gaps);
    g_free(run->name);
    g_free(run->state);
    g_free(run);
}

void runs_end(struct runs *runs)
{
    g_autoptr(GList) open = g_hash_table_get_values(runs->open);
    for (const GList *run = open; run; run = run->next)
        end_run(runs, run->data, runs->job->run_count > 1);
    g_hash_table_unref(runs->open);
    g_free(runs);
}

static const char *stream_of(const struct line *line)
{
    return line ? line->prefix.stream : "";
}

static struct run *begin_run(struct runs *runs, const struct line *line)
{
    struct run *run = g_new(struct run, 1);
    *run = (struct run){
        .job = runs->job,
        .process_id = writer_new_id(runs->job->writer, TABLE_PROCESS),
        .number = job_begin_run(runs->job, line ? line->number : 0),
        .pid = line ? line->prefix.pid : NONE,
        .name = *stream_of(line) ? g_strdup(stream_of(line)) : NULL,
        .seen = NOTHING_SEEN,
        .evidence = EVIDENCE_LOGGED,
        .gaps = g_array_new(false, false, sizeof(struct span)),
        .threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .state = g_malloc0(runs->class->state_bytes),
    };
    g_hash_table_insert(runs->open, g_strdup(stream_of(line)), run);
    return run;
}

struct run *runs_peek(struct runs *runs, const struct line *line)
{
    return g_hash_table_lookup(runs->open, stream_of(line));
}

struct run *runs_find(struct runs *runs, const struct line *line)
{
    struct run *run = runs_peek(runs, line);
    return run ? run : begin_run(runs, line);
}

struct run *runs_restart(struct runs *runs, const struct line *line)
{
    end_run(runs, runs_find(runs, line), true);
    return begin_run(runs, line);
}

void run_pause(struct run *run, struct span span, int64_t sync_end_ns, uint32_t thread_id,
               const char *cause)
{
    span_include_all(&run->seen, span);
    run->sources |= 1U << SOURCE_PAUSES;
    writer_put(run->job->writer, TABLE_PAUSE,
               &(struct pause){.start_ns = span.start_ns,
                               .sync_start_ns = NONE,
                               .sync_end_ns = sync_end_ns,
                               .end_ns = span.end_ns,
                               .process_id = run->process_id,
                               .thread_id = thread_id,
                               .scope = SCOPE_PROCESS,
                               .cause = cause});
}

void run_stall(struct run *run, struct span span, uint32_t thread_id, enum kind kind)
{
    span_include_all(&run->seen, span);
    run->has_stalls = true;
    if (kind >= KIND_ASSIST && kind <= KIND_BACKGROUND)
        run->sources |= 1U << (SOURCE_ASSIST + kind - KIND_ASSIST);
    writer_put(run->job->writer, TABLE_STALL,
               &(struct stall){span.start_ns, span.end_ns, thread_id, .kind = kind});
}

void run_processors(struct run *run, enum processors_source source, int64_t time_ns, int64_t count)
{
    run->has_processors = true;
    job_processors(run->job, run->process_id, source, time_ns, count);
}

void run_gap(struct run *run, struct span gap)
{
    g_array_append_val(run->gaps, gap);
}

uint32_t run_thread(struct run *run, const char *name)
{
    g_autofree char *key = g_strndup(name, MIN(strlen(name), THREAD_NAME_BYTES));
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(run->threads, key));
    if (id)
        return id;
    struct thread thread = {.id = writer_new_id(run->job->writer, TABLE_THREAD),
                            .process_id = run->process_id,
                            .tid = NONE,
                            .start_ns = NONE,
                            .end_ns = NONE};
    if (!g_ascii_string_to_signed(key, 10, 0, INT64_MAX, &thread.tid, NULL) && *key)
        thread.name = key;
    writer_put(run->job->writer, TABLE_THREAD, &thread);
    if (g_hash_table_size(run->threads) >= THREADS_REMEMBERED)
        g_hash_table_remove_all(run->threads);
    g_hash_table_insert(run->threads, g_steal_pointer(&key), GUINT_TO_POINTER(thread.id));
    return thread.id;
}
