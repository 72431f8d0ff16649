// One import in progress: what every format reads from and writes to.
#pragma once

#include "profiler/import/converter.h"
#include "profiler/import/options.h"
#include "profiler/import/text/lines.h"
#include "profiler/import/text/number.h"
#include "schema/writer.h"

struct job {
    const struct import_options *options;
    struct writer *writer;
    GError *failure; // once it is set, no more lines come

    size_t file_count;
    bool (*open_next)(struct job *job); // for job_next_file
    bool all_read;
    // These are of the file that is open.
    size_t file_number;      // from 1
    const char *path, *name; // the name is never freed
    struct bytes *bytes;
    struct lines *lines;         // NULL for a binary format
    struct converter *converter; // that `bytes` come from, or NULL

    struct instant span[2]; // --span, if it was given
    struct span seen;       // of all runs; it begins as NOTHING_SEEN
    int64_t records;        // a format counts here what it has read
    int64_t run_count;
    bool cut;           // a format sets this if it leaves out a last record that is not whole
    bool lacks_records; // and this if it leaves out another, so that its runs are lower bounds

    // The rest is job.c's.
    int64_t records_before_file;
    GString *unreadable;
    int64_t unreadable_count;
    int64_t unended_line, records_before_it;
    int64_t second_run_line;
    int64_t last_run_end_ns, earlier_runs; // the runs that ended earlier than the one before
};

enum { JOB_RUN_LIMIT = 10000 };

#define NOTHING_SEEN ((struct span){INT64_MAX, INT64_MIN})

struct format {
    const char *name;
    // Whether a line is surely of this format; NULL for tables and binary files.
    bool (*claims)(const char *text);
    // Reads the rest of the input, or calls job_fail.
    void (*read)(struct job *job);
    // How a binary file begins.
    const char *magic;
    size_t magic_bytes;
    // If it is set, it replaces the bytes of each such file with text, or fails the job.
    bool (*convert)(struct job *job);
};

extern const struct format perf_script_format, perf_data_format, gctrace_format, jvm_log_format,
    jfr_format, jfr_xml_format, openj9_format, v8_trace_gc_format, ghc_eventlog_format,
    intervals_format, series_format;

// The next line of any file, or NULL. It calls job_commit.
const struct line *job_line(struct job *job);

// Says that the latest line is whole, though it may have no line end.
void job_line_is_whole(struct job *job);

// Reports what the open file lacked, and opens the next. False if there is none, or the job failed.
bool job_next_file(struct job *job);

// Commits if enough rows are waiting. False once the job has failed.
bool job_commit(struct job *job);

// Only the first failure is kept.
void job_fail(struct job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define job_note(job, type, ...) writer_add_note((job)->writer, type, 0, NONE, __VA_ARGS__)

// As much of a cell as a note quotes.
struct excerpt {
    char text[41];
};

static inline struct excerpt job_excerpt(const char *text)
{
    struct excerpt excerpt;
    g_strlcpy(excerpt.text, text, sizeof excerpt.text);
    return excerpt;
}

// Counts a line that looks like a record and cannot be read; the first few are shown with `why`.
void job_unreadable(struct job *job, const struct line *line, const char *why);

// A time on the recording's clock, or NONE if that is over SCAN_LIMIT_NS from its origin. The first
// wall time ties the two clocks, unless they are tied.
int64_t job_clock(struct job *job, struct instant instant);

// Counts a run that begins at that line (0 for none), and returns its number, from 1.
int64_t job_begin_run(struct job *job, int64_t line_number);

// How long a run lasted in which `seen` was seen: that, unless --span says otherwise.
struct span job_end_run(struct job *job, struct span seen);

// Writes how many processors the file says that a process has; `count` is NONE if it does not say.
// --processors overrides it.
void job_processors(struct job *job, uint32_t process_id, enum processors_source source,
                    int64_t time_ns, int64_t count);

// Writes that a source covers `span` of a process.
void job_cover(struct job *job, uint32_t process_id, enum source source, enum evidence evidence,
               struct span span);

// Reports what was left out, and fills in the header's times.
bool job_finish(struct job *job, GError **error);
void job_clear(struct job *job);

// These widen a span that began as NOTHING_SEEN.
static inline void span_include_all(struct span *span, struct span part)
{
    *span = (struct span){MIN(span->start_ns, part.start_ns), MAX(span->end_ns, part.end_ns)};
}

static inline void span_include(struct span *span, int64_t time_ns)
{
    span_include_all(span, (struct span){time_ns, time_ns});
}

static inline bool span_has_any(struct span span)
{
    return span.start_ns <= span.end_ns;
}
