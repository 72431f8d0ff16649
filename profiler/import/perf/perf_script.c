// The text that `perf script` prints: for each sample a line, and perhaps a stack and a blank line.
// A perf.data file is read by way of that text, with the symbols that perf finds on this machine.
//
// Any of the fields comm, pid, tid, cpu, misc, time, period, event, ip, sym, symoff, dso, srcline
// and trace may be there or not. Others are passed over, provided that dso is there. Time on a CPU
// comes from the first of cycles, cpu-clock and task-clock; other events make the profile only if
// there is none of those. Cycles become time by one factor for each event, so shares are exactly
// perf's.
#include "profiler/import/notes.h"
#include "profiler/import/perf/perf_events.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

// perf sorts its samples, all but a few that come late from another CPU.
#define DISORDER_NS (500 * NS_PER_MS)
// Less than that is another run too, if time falls back by this much to before the run's start.
#define RESTART_NS (10 * NS_PER_MS)

// What the first lines of samples have, so that other text is not taken for one.
enum shape { SHAPE_NO_HEADER, SHAPE_THREAD, SHAPE_EVENT, SHAPE_TIME };

enum place {
    BETWEEN_SAMPLES,
    AFTER_HEADER,
    IN_STACK,
    IN_OTHER_RECORD, // whose frames are passed over
};

struct script {
    struct job *job;
    struct perf_stacks *stacks;
    struct perf_events *events;
    struct perf_tasks *tasks; // of the present run; NULL before its first sample
    enum shape shape;
    bool has_modules, has_tabs; // in its frames
    bool has_switch_records;
    int64_t cpus;
    int64_t lost; // records, at no known time

    enum place place;
    struct perf_thread *thread; // these four are the open sample's
    struct perf_event *event;
    int64_t time_ns, period;
};

static enum shape shape_of(const struct perf_header *header)
{
    return header->time_ns != NONE ? SHAPE_TIME : header->event.length ? SHAPE_EVENT : SHAPE_THREAD;
}

// Frames are indented with a tab, but not in every copy of a dump.
static bool read_header(const struct script *script, const char *text, struct perf_header *header)
{
    if (*text == '\t' || !perf_header_parse(text, header) || shape_of(header) < script->shape)
        return false;
    bool in_sample = script->place == AFTER_HEADER || script->place == IN_STACK;
    if (header->time_ns != NONE || !in_sample || !perf_frame_parse(text, &(struct perf_frame){0}))
        return true;
    return (header->comm.length && header->tid != NONE) ||
           (script->place == AFTER_HEADER && !script->tasks->has_callers);
}

// Learns from the first lines which fields were printed.
static void survey(struct script *script)
{
    const struct line *line;
    for (size_t i = 0; (line = lines_peek(script->job->lines, i)); i++) {
        struct perf_header header;
        struct perf_frame frame;
        bool is_header = *line->text != '#' && read_header(script, line->text, &header);
        bool is_frame =
            is_header ? perf_header_frame(&header, &frame) : perf_frame_parse(line->text, &frame);
        script->has_modules |= is_frame && frame.module.length;
        script->has_tabs |= is_frame && *line->text == '\t';
        script->has_switch_records |= strstr(line->text, " PERF_RECORD_SWITCH") != NULL;
        if (is_header && (header.time_ns != NONE || !perf_frame_parse(line->text, &frame) ||
                          !header.event.length))
            script->shape = shape_of(&header);
    }
}

static void end_sample(struct script *script)
{
    enum place place = script->place;
    script->place = BETWEEN_SAMPLES;
    struct perf_tasks *tasks = script->tasks;
    if (!tasks || (place != AFTER_HEADER && place != IN_STACK))
        return;
    struct perf_stack stack = perf_stacks_take(script->stacks);
    if (stack.runtime && !script->thread->process->runtime)
        script->thread->process->runtime = stack.runtime;
    script->thread->process->has_pause_frames |= stack.in_pause;
    tasks->has_clock |= script->event->kind == EVENT_CLOCK;
    tasks->has_kernel |= script->event->kind == EVENT_CLOCK && stack.in_kernel;
    tasks->has_switch_stacks |= script->event->kind == EVENT_SWITCH && place == IN_STACK;
    perf_events_put(script->events, script->event, script->thread, script->time_ns, script->period,
                    stack.id);
    script->job->records++;
}

static void drop_sample(struct script *script)
{
    perf_stacks_drop(script->stacks);
    script->place = IN_OTHER_RECORD;
}

static void end_run(struct script *script, bool among_others)
{
    end_sample(script);
    if (script->tasks)
        perf_tasks_end(g_steal_pointer(&script->tasks), among_others);
}

static void follow_time(struct script *script, const struct line *line, int64_t time_ns)
{
    struct span seen = script->tasks ? script->tasks->seen : NOTHING_SEEN;
    bool starts_over = time_ns <= seen.start_ns && time_ns + RESTART_NS < seen.end_ns;
    if (time_ns != NONE && (time_ns + DISORDER_NS < seen.end_ns || starts_over))
        end_run(script, true);
    if (!script->tasks) {
        script->tasks = perf_tasks_new(script->job, line->number);
        script->tasks->cpus = script->cpus;
    }
    if (time_ns != NONE)
        span_include(&script->tasks->seen, time_ns);
}

// False if the text is not that of its tracepoint.
static bool follow_scheduler(struct script *script, const struct perf_header *header,
                             const struct perf_event *event)
{
    struct perf_tasks *tasks = script->tasks;
    struct perf_switch change;
    bool switches = slice_is(header->event, "sched:sched_switch");
    if ((!switches && !event->wakes) || !header->rest[strspn(header->rest, " ")])
        return true;
    if (switches ? !perf_switch_parse(header->rest, &change)
                 : !perf_wakeup_parse(header->rest, &change))
        return false;
    if (switches && script->has_switch_records)
        return true;
    if (switches)
        perf_tasks_switch(tasks, perf_tasks_thread(tasks, change.previous_tid, (struct slice){0}),
                          header->time_ns, change.previous_state);
    if (change.next_tid > 0)
        perf_tasks_switch(tasks, perf_tasks_thread(tasks, change.next_tid, change.next_comm),
                          header->time_ns, switches ? STATE_RUNNING : STATE_WOKEN);
    tasks->has_wakeups |= event->wakes;
    return true;
}

// What was lost lies between the record before and this one.
static void put_loss(struct script *script, const struct line *line, int64_t time_ns, int64_t count)
{
    if (time_ns == NONE) {
        script->lost += count;
        return;
    }
    int64_t before_ns = script->tasks ? script->tasks->seen.end_ns : time_ns;
    follow_time(script, line, time_ns);
    struct loss loss = {SOURCE_SAMPLES, before_ns == INT64_MIN ? time_ns : MIN(before_ns, time_ns),
                        time_ns, count};
    writer_put(script->job->writer, TABLE_LOSS, &loss);
    if (script->tasks->switches)
        writer_put(script->job->writer, TABLE_LOSS,
                   &(struct loss){SOURCE_SWITCHES, loss.start_ns, loss.end_ns});
}

// What --show-switch-events, --show-lost-events and their like add.
static void read_side_record(struct script *script, const struct line *line,
                             const struct perf_header *header, const char *at)
{
    script->place = IN_OTHER_RECORD;
    int64_t lost;
    if (scan_text(&at, "LOST") && scan_past(&at, "lost ") && scan_integer(&at, &lost))
        put_loss(script, line, header->time_ns, MIN(lost, INT32_MAX));
    if (!scan_text(&at, "SWITCH"))
        return;
    scan_text(&at, "_CPU_WIDE");
    scan_blanks(&at);
    enum thread_state state = scan_text(&at, "IN")    ? STATE_RUNNING
                              : strstr(at, "preempt") ? STATE_PREEMPTED
                                                      : STATE_ASLEEP;
    follow_time(script, line, header->time_ns);
    script->has_switch_records = true;
    script->job->records++;
    perf_tasks_switch(script->tasks, perf_tasks_sampled(script->tasks, header), header->time_ns,
                      state);
}

static void push_frame(struct script *script, const struct line *line,
                       const struct perf_frame *frame)
{
    if (!perf_stacks_push(script->stacks, frame))
        job_fail(script->job,
                 "line %" PRId64 ": a stack has over %d frames, which is the limit; "
                 "print it with perf script --max-stack",
                 line->number, PERF_STACK_LIMIT);
}

static void begin_sample(struct script *script, const struct line *line,
                         const struct perf_header *header)
{
    end_sample(script);
    const char *side =
        header->event.length ? header->event.start : header->rest + strspn(header->rest, " ");
    if (scan_text(&side, "PERF_RECORD_")) {
        read_side_record(script, line, header, side);
        return;
    }
    follow_time(script, line, header->time_ns);
    script->place = IN_OTHER_RECORD;
    script->event = perf_events_find(script->events, header);
    if (!script->event)
        return;
    if (header->period > PERF_PERIOD_LIMIT || !follow_scheduler(script, header, script->event)) {
        job_unreadable(script->job, line,
                       header->period > PERF_PERIOD_LIMIT ? "too long a period"
                                                          : "no thread to run");
        return;
    }
    script->place = AFTER_HEADER;
    script->thread = perf_tasks_sampled(script->tasks, header);
    script->time_ns = header->time_ns;
    script->period = header->period;
    struct perf_frame frame;
    if (perf_header_frame(header, &frame))
        push_frame(script, line, &frame);
}

static void add_frame(struct script *script, const struct line *line,
                      const struct perf_frame *frame)
{
    if (script->place == BETWEEN_SAMPLES && script->shape <= SHAPE_THREAD)
        begin_sample(script, line,
                     &(struct perf_header){
                         .pid = NONE, .tid = NONE, .time_ns = NONE, .period = NONE, .rest = ""});
    if (script->place == BETWEEN_SAMPLES) {
        job_unreadable(script->job, line, "frames of no sample");
        script->place = IN_OTHER_RECORD;
    }
    if (script->place == IN_OTHER_RECORD)
        return;
    if (script->place == AFTER_HEADER)
        perf_stacks_drop(script->stacks); // the first line's address was that of data
    script->place = IN_STACK;
    script->tasks->has_callers = true;
    push_frame(script, line, frame);
}

static void read_comment(struct script *script, const char *at)
{
    int64_t cpus;
    if (scan_text(&at, "# captured on"))
        end_run(script, true);
    else if (scan_text(&at, "# nrcpus online") && scan_past(&at, ": ") && scan_integer(&at, &cpus))
        script->cpus = cpus;
}

// Where a line has no end, its frame is whole only if it has a module like the rest.
static bool lacks_module(const struct script *script, const struct perf_frame *frame)
{
    return script->has_modules && !frame->module.length;
}

static void read_first_line(struct script *script, const struct line *line,
                            struct perf_header header)
{
    end_sample(script);
    struct perf_frame frame = {0};
    if (!line->ended)
        perf_header_frame(&header, &frame);
    bool has_stacks = script->tasks && script->tasks->has_callers;
    if (!line->ended && (has_stacks || lacks_module(script, &frame))) {
        script->job->cut = true;
        return;
    }
    if (header.time_ns >= SCAN_LIMIT_NS)
        header.time_ns = job_clock(script->job, (struct instant){header.time_ns, true});
    begin_sample(script, line, &header);
}

// `srcline` is printed under each frame, `srccode` under each sample, and fields such as `insn` and
// `iregs` in place of the blank line after a stack.
static bool is_other_field(const struct script *script, const char *text)
{
    return script->place != BETWEEN_SAMPLES &&
           (*text == '|' || (*text == ' ' && script->has_tabs && script->place != AFTER_HEADER));
}

static void read_later_line(struct script *script, const struct line *line)
{
    const char *text = line->text;
    struct perf_frame frame;
    bool is_frame = perf_frame_parse(text, &frame);
    bool is_source_line = script->place != BETWEEN_SAMPLES && strspn(text, " ") == 2;
    if (!line->ended && (!is_frame || lacks_module(script, &frame))) {
        if (script->place == IN_STACK || *text == '\t')
            drop_sample(script);
        script->job->cut = true;
    } else if (is_other_field(script, text)) {
        return;
    } else if (is_frame) {
        add_frame(script, line, &frame);
    } else if (strpbrk(text, DIGITS) && !is_source_line) {
        job_unreadable(script->job, line, "neither a sample nor a frame");
        if (script->place == BETWEEN_SAMPLES)
            script->place = IN_OTHER_RECORD;
    }
}

static void read_line(struct script *script, const struct line *line)
{
    const char *text = line->text;
    struct perf_header header;
    if (!text[strspn(text, " \t")] && (line->ended || !*text))
        end_sample(script);
    else if (*text == '#')
        read_comment(script, text);
    else if (read_header(script, text, &header))
        read_first_line(script, line, header);
    else
        read_later_line(script, line);
}

static void read_perf_script(struct job *job)
{
    struct script script = {job, perf_stacks_new(job->writer), perf_events_new(job), .cpus = NONE};
    survey(&script);
    for (const struct line *line; (line = job_line(job));)
        read_line(&script, line);
    if (!job->failure && bytes_are_cut(job->bytes) && script.tasks && script.tasks->has_callers)
        drop_sample(&script);
    end_run(&script, job->run_count > 1);
    perf_events_end(script.events);
    perf_stacks_free(script.stacks);
    if (script.lost)
        job_note(job, &note_perf_script_lost, NULL, NOTE_NUMBER("records", script.lost));
}

static bool claims(const char *text)
{
    struct perf_header header;
    struct perf_frame frame;
    bool is_header = *text != '\t' && perf_header_parse(text, &header);
    if (is_header && header.time_ns != NONE && (header.tid != NONE || header.comm.length) &&
        (header.event.length || header.period != NONE || strstr(header.rest, "PERF_RECORD_")))
        return header.tid != NONE || header.period != NONE;
    const char *start = is_header ? header.rest : text;
    if (is_header ? !perf_header_frame(&header, &frame) : !perf_frame_parse(text, &frame))
        return false;
    if (frame.module.length)
        return strchr("/[", *frame.module.start);
    // An address is set right in 16 columns; so may a table's number be, but it has no letters.
    size_t blanks = strspn(start, " \t"), digits = strcspn(start + blanks, " ");
    return blanks + digits >= 17 && blanks + digits <= 18 && frame.symbol.length &&
           (*start == '\t' || strspn(start + blanks, DIGITS) < digits);
}

// perf reads a pipe only if it was recording to one, so anything but a plain file is copied.
static bool convert_perf_data(struct job *job)
{
    static const char *const arguments[] = {
        "script", "--header", "-F", "+pid", "--show-switch-events", "--show-lost-events",
        "-i",     NULL};
    job->converter =
        converter_new("perf",
                      "it is perf's own data, and 'perf script', which reads that, is not "
                      "installed; install perf (Debian's linux-perf), or run 'perf script -F +pid' "
                      "where it was recorded and import what that prints",
                      &job->failure);
    if (!job->converter)
        return false;
    bool is_plain = !g_str_equal(job->path, "-") && !bytes_are_packed(job->bytes) &&
                    g_file_test(job->path, G_FILE_TEST_IS_REGULAR);
    if (!is_plain &&
        converter_copy(job->converter, ".data", job->bytes, INT64_MAX, &job->failure) < 0)
        return false;
    if (!bytes_check(job->bytes, &job->failure))
        return false;
    struct bytes *text =
        converter_start(job->converter, arguments, is_plain ? job->path : NULL, &job->failure);
    if (!text)
        return false;
    bytes_free(job->bytes);
    job->bytes = text;
    return true;
}

const struct format perf_script_format = {"perf-script", claims, read_perf_script};
const struct format perf_data_format = {"perf-data", .read = read_perf_script, .magic = "PERFILE2",
                                        .magic_bytes = 8, .convert = convert_perf_data};
