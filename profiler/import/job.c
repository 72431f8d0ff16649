#include "profiler/import/job.h"

#include "profiler/import/notes.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

#define COMMIT_BYTES (4 << 20)
#define INTO_LIMIT_MIB 48 // rows for an existing recording wait, so that a failure leaves it alone
#define UNREADABLE_SHOWN 3

void job_fail(struct job *job, const char *format, ...)
{
    if (job->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    job->failure = g_error_new_valist(STALL_ERROR, STALL_ERROR_INPUT, format, arguments);
    va_end(arguments);
}

bool job_commit(struct job *job)
{
    size_t waiting = writer_pending_bytes(job->writer);
    if (job->failure || waiting < COMMIT_BYTES)
        return !job->failure;
    if (!job->options->into)
        return writer_commit(job->writer, &job->failure);
    if (waiting > (size_t)INTO_LIMIT_MIB << 20)
        job_fail(job, "it has over a million values, which is the limit for --into; keep the rows "
                      "around the time of the recording");
    return !job->failure;
}

// A file that ends early explains any failure to make sense of it, and so takes its place.
static void check_file(struct job *job)
{
    g_autoptr(GError) cause = NULL;
    if (job->bytes && bytes_check(job->bytes, &cause) && job->lines)
        lines_check(job->lines, &cause);
    if (!cause)
        return;
    g_clear_error(&job->failure);
    job->failure = g_steal_pointer(&cause);
}

static void end_file(struct job *job)
{
    check_file(job);
    if (job->converter && !job->failure)
        converter_wait(job->converter, &job->failure);
    g_clear_pointer(&job->converter, converter_free);
    bool is_alone = job->file_count == 1, has_records = job->records > job->records_before_file;
    if (job->failure || !job->bytes || (is_alone && !has_records))
        return;
    const char *name = is_alone ? "The file" : job->name;
    if (bytes_are_cut(job->bytes))
        job_note(job, &note_input_cut_short_gzip, name);
    else if (job->unended_line && (job->cut || job->records == job->records_before_it))
        job_note(job, &note_input_cut_short, name, NOTE_NUMBER("line", job->unended_line));
    if (!has_records)
        job_note(job, &note_input_nothing_read, name);
    if (job->lines && lines_lost_letters(job->lines))
        job_note(job, &note_input_utf16, NULL);
    job->records_before_file = job->records;
    job->unended_line = 0;
    job->cut = false;
}

bool job_next_file(struct job *job)
{
    if (job->all_read || job->failure)
        return false;
    end_file(job);
    if (job->failure)
        return false;
    job->all_read = !job->open_next(job) && !job->failure;
    return !job->all_read && !job->failure;
}

static const struct line *line_of_file(struct job *job)
{
    const struct line *line = job_commit(job) && !job->all_read ? lines_next(job->lines) : NULL;
    if (!line || line->ended)
        return line;
    if (line->text[strspn(line->text, " ")]) {
        job->unended_line = line->number;
        job->records_before_it = job->records;
    }
    return bytes_are_cut(job->bytes) ? NULL : line;
}

const struct line *job_line(struct job *job)
{
    // The last file ends in job_finish, once a format has counted what it holds back.
    const struct line *line = line_of_file(job);
    while (!line && job->file_number < job->file_count && job_next_file(job))
        line = line_of_file(job);
    return line;
}

void job_line_is_whole(struct job *job)
{
    job->unended_line = 0;
}

void job_unreadable(struct job *job, const struct line *line, const char *why)
{
    enum { SHOWN_BYTES = 60 };
    if (!line->ended && job->records > 0)
        return; // it is reported as cut short
    if (job->unreadable_count++ >= UNREADABLE_SHOWN)
        return;
    const char *text = line->text + strspn(line->text, " \t");
    if (job->unreadable->len)
        g_string_append(job->unreadable, "; ");
    if (job->file_count > 1)
        g_string_append_printf(job->unreadable, "%s, ", job->name);
    g_string_append_printf(job->unreadable, "line %" PRId64 " (%s): %.*s%s", line->number, why,
                           SHOWN_BYTES, text, strlen(text) > SHOWN_BYTES ? "..." : "");
}

int64_t job_clock(struct job *job, struct instant instant)
{
    struct header *header = writer_header(job->writer);
    if (instant.ns == NONE)
        return NONE;
    if (instant.is_wall && header->wall_ns == NONE) {
        header->clock_ns = 0;
        header->wall_ns = instant.ns;
    }
    __int128 time_ns = instant.ns;
    if (instant.is_wall)
        time_ns += (__int128)header->clock_ns - header->wall_ns;
    return time_ns > -SCAN_LIMIT_NS && time_ns < SCAN_LIMIT_NS ? (int64_t)time_ns : NONE;
}

int64_t job_begin_run(struct job *job, int64_t line_number)
{
    if (++job->run_count == 2)
        job->second_run_line = job->file_count == 1 ? line_number : 0;
    if (job->run_count > JOB_RUN_LIMIT)
        job_fail(job,
                 "it holds over %d runs, which is the limit; if its lines are out of order, "
                 "sort them by time",
                 JOB_RUN_LIMIT);
    return job->run_count;
}

static struct span given_span(struct job *job, struct span seen)
{
    if ((job->span[0].is_wall || job->span[1].is_wall) &&
        writer_header(job->writer)->wall_ns == NONE) {
        job_fail(job, "it has no dates; give --span on its own clock, as in 0s:30s");
        return seen;
    }
    struct span span = {job_clock(job, job->span[0]), job_clock(job, job->span[1])};
    if (span.start_ns == NONE || span.end_ns <= span.start_ns) {
        job_fail(job, "--span must end after it starts, and last under 30 years");
        return seen;
    }
    if (span_has_any(seen) && (seen.start_ns > span.end_ns || seen.end_ns < span.start_ns))
        job_fail(job, "nothing in it lies inside --span; its times run from %.3fs to %.3fs",
                 (double)seen.start_ns / NS_PER_S, (double)seen.end_ns / NS_PER_S);
    return span;
}

struct span job_end_run(struct job *job, struct span seen)
{
    job->earlier_runs += span_has_any(job->seen) && seen.end_ns < job->last_run_end_ns;
    job->last_run_end_ns = seen.end_ns;
    struct span span = job->options->span ? given_span(job, seen) : seen;
    if (!span_has_any(span))
        return (struct span){NONE, NONE};
    span_include_all(&job->seen, span);
    return span;
}

void job_processors(struct job *job, uint32_t process_id, enum processors_source source,
                    int64_t time_ns, int64_t count)
{
    struct processors row = {process_id, source, time_ns, count};
    if (job->options->processors)
        row =
            (struct processors){process_id, PROCESSORS_RUNTIME, time_ns, job->options->processors};
    if (row.count > 0 && row.count <= IMPORT_PROCESSOR_LIMIT)
        writer_put(job->writer, TABLE_PROCESSORS, &row);
}

void job_cover(struct job *job, uint32_t process_id, enum source source, enum evidence evidence,
               struct span span)
{
    if (span.start_ns > span.end_ns) // --span ends before it begins
        return;
    struct coverage range = {.process_id = process_id, .source = source, .evidence = evidence};
    writer_cover(job->writer, &range, span.start_ns);
    writer_uncover(job->writer, &range, span.end_ns);
}

static void report_omissions(struct job *job)
{
    if (job->unreadable_count) {
        g_autofree char *quotes =
            g_strconcat(job->unreadable->str,
                        job->unreadable_count > UNREADABLE_SHOWN ? "; and more" : "", NULL);
        job_note(job, &note_input_unreadable_lines, NULL,
                 NOTE_NUMBER("lines", job->unreadable_count), NOTE_TEXT("quotes", quotes));
    }
    if (job->run_count < 2)
        return;

    bool backwards = job->run_count > 2 && job->earlier_runs == job->run_count - 1;
    job_note(job,
             !job->second_run_line ? &note_input_runs
             : backwards           ? &note_input_runs_backwards
                                   : &note_input_runs_from_line,
             NULL, NOTE_NUMBER("runs", job->run_count), NOTE_NUMBER("line", job->second_run_line));
}

bool job_finish(struct job *job, GError **error)
{
    job_next_file(job);
    check_file(job);
    struct header *header = writer_header(job->writer);
    if (job->records == 0 && job->unreadable_count)
        job_fail(job, "no record in it can be read: %s", job->unreadable->str);
    if (job->records == 0)
        job_fail(job, "it holds no whole record; check the file, and --type if you gave one");
    if (job->failure) {
        g_propagate_error(error, g_steal_pointer(&job->failure));
        return false;
    }
    report_omissions(job);
    if (!job->options->into && span_has_any(job->seen)) {
        header->start_ns = job->seen.start_ns;
        header->end_ns = job->seen.end_ns;
    }
    return true;
}

void job_clear(struct job *job)
{
    lines_free(job->lines);
    bytes_free(job->bytes);
    converter_free(job->converter);
    g_clear_error(&job->failure);
}
