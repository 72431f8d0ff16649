#include "profiler/import/import.h"

#include "profiler/import/job.h"
#include "profiler/import/table/layout.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/number.h"

const char *const import_types[] = {"perf-script", "gctrace", "jvm-log", "ghc-eventlog",
                                    "intervals",   "series",  NULL};
// In the same order.
static const struct format *const formats[] = {&perf_script_format, &gctrace_format,
                                               &jvm_log_format,     &ghc_eventlog_format,
                                               &intervals_format,   &series_format};

static bool read_instant(const char *text, struct instant *instant)
{
    struct number number;
    struct date date;
    double unit_ns = number_parse(text, &number)
                         ? unit_size(*number.unit ? number.unit : "s", DIMENSION_TIME)
                         : 0;
    if (unit_ns)
        *instant = instant_from_ns(number.value * unit_ns);
    else if (date_parse_stopwatch(text, true, &instant->ns))
        instant->is_wall = false;
    else if (date_scan(&text, &date) && !*text && !date.either_order)
        *instant =
            (struct instant){date.day ? date_wall_ns(&date, NULL) : date.time_ns, date.day != 0};
    else
        return false;
    return instant->ns != NONE;
}

// Times of day have colons of their own.
static bool read_span(const char *text, struct instant span[2], GError **error)
{
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        g_autofree char *start = g_strndup(text, colon - text);
        if (read_instant(start, &span[0]) && read_instant(colon + 1, &span[1]) &&
            span[0].is_wall == span[1].is_wall && span[0].ns < span[1].ns)
            return true;
    }
    return stall_fail(error, STALL_ERROR_USAGE,
                      "--span: '%s' is not a start and a later end; give them as in 0s:30s or "
                      "2024-01-31T12:00:00Z:2024-01-31T12:05:00Z",
                      text);
}

static bool begins_with(struct bytes *bytes, const char *magic)
{
    size_t size;
    const uint8_t *start = bytes_peek(bytes, strlen(magic), &size);
    return size >= strlen(magic) && memcmp(start, magic, strlen(magic)) == 0;
}

static void refuse_what_is_not_text(struct job *job)
{
    static const struct {
        const char *magic, *what;
    } kinds[] = {
        {"PERFILE2", "perf's own data; import the output of 'perf script' instead"},
        {"SQLite format 3", "a database; if it is a recording, unpack it if need be, and give its "
                            "name to 'stallscope analyze'"},
        {"\x28\xb5\x2f\xfd", "packed with zstd; pipe it through zstdcat"},
        {"\xfd"
         "7zXZ",
         "packed with xz; pipe it through xzcat"},
        {"BZh", "packed with bzip2; pipe it through bzcat"},
        {"\x1f\x8b", "gzipped twice; pipe it through zcat"},
        {"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"},
        {"\x7f"
         "ELF",
         "a program; 'stallscope record' runs one"},
    };
    size_t size;
    bytes_peek(job->bytes, 1, &size);
    if (size == 0)
        job_fail(job, "it is empty; copy it again");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (begins_with(job->bytes, kinds[i].magic))
            job_fail(job, "it is %s", kinds[i].what);
}

// The log format that claims most of the lines ahead, or NULL.
static const struct format *detect_log(struct lines *lines)
{
    const struct format *best = NULL;
    size_t most = 0;
    for (size_t f = 0; f < G_N_ELEMENTS(formats); f++) {
        size_t claimed = 0;
        const struct line *line;
        for (size_t i = 0; formats[f]->claims && (line = lines_peek(lines, i)); i++)
            claimed += formats[f]->claims(line->text);
        best = claimed > most ? formats[f] : best;
        most = MAX(most, claimed);
    }
    return best;
}

static const struct format *detect_table(struct job *job)
{
    g_autoptr(Layout) layout = layout_find(job->lines, job->options->columns);
    bool has[MEANINGS] = {0};
    for (guint i = 0; layout && i < layout->columns->len; i++)
        has[layout_at(layout, i)->meaning] = true;
    if ((has[MEANING_START] || has[MEANING_END]) &&
        has[MEANING_START] + has[MEANING_END] + has[MEANING_DURATION] + has[MEANING_KIND] > 1)
        return &intervals_format;
    if (has[MEANING_TIME] || has[MEANING_DATE] || has[MEANING_LOAD] || has[MEANING_CPU] ||
        job->options->columns || job->options->into)
        return &series_format;
    return NULL;
}

// A log's first record may come after any amount of other output.
static const struct format *detect(struct job *job)
{
    const struct format *format = job->options->columns ? NULL : detect_log(job->lines);
    format = format ? format : detect_table(job);
    while (!format && job_commit(job) && lines_peek(job->lines, 0)) {
        size_t count = 0;
        while (lines_peek(job->lines, count))
            count++;
        while (count--)
            lines_next(job->lines);
        format = detect_log(job->lines);
    }
    if (!format) {
        g_autofree char *types = g_strjoinv(", ", (char **)import_types);
        job_fail(job,
                 "it is not a recording, nor of a type that can be imported (%s); give 'stallscope "
                 "import' its --type, or the --columns of a table",
                 types);
    }
    return format;
}

static void check_options(struct job *job, const struct format *format)
{
    const struct recording *into = job->options->into;
    if (into && format != &series_format)
        job_fail(job, "its type is %s, and only a series can go --into a recording; give -o",
                 format->name);
    if (into && (into->header.wall_ns == NONE || into->header.start_ns == NONE))
        job_fail(job, "the recording has no wall-clock time to align it by; give -o");
    if (job->options->columns && format != &series_format && format != &intervals_format)
        job_fail(job, "its type is %s, which has no columns; leave out --columns", format->name);
}

static void run(struct job *job, const struct format *format)
{
    refuse_what_is_not_text(job);
    if (job->failure)
        return;
    if (!format && begins_with(job->bytes, "hdrb"))
        format = &ghc_eventlog_format;
    if (format != &ghc_eventlog_format)
        job->lines = lines_new(job->bytes);
    format = format ? format : detect(job);
    if (format)
        check_options(job, format);
    if (!format || job->failure)
        return;
    if (!job->options->into)
        writer_header(job->writer)->origin = format->name;
    format->read(job);
}

bool import_file(const char *path, const struct import_options *options, struct writer *writer,
                 GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    g_autofree char *name = is_stdin ? g_strdup("standard input") : g_path_get_basename(path);
    g_autoptr(GString) unreadable = g_string_new(NULL);
    struct job job = {options, g_intern_string(name), writer, .seen = NOTHING_SEEN,
                      .unreadable = unreadable};
    if (options->span && !read_span(options->span, job.span, error))
        return false;
    if (!options->into)
        writer_header(writer)->subject = job.name;

    g_autoptr(Bytes) bytes = job.bytes = bytes_open(path, error);
    if (bytes)
        run(&job, options->type ? formats[names_find(import_types, options->type)] : NULL);
    bool done = bytes && job_finish(&job, error);
    lines_free(job.lines);
    g_clear_error(&job.failure);
    if (!done)
        g_prefix_error(error, "cannot import %s: ", is_stdin ? name : path);
    else if (!options->into)
        writer_header(writer)->complete = true;
    return done;
}
