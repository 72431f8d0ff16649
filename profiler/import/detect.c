#include "profiler/import/detect.h"

#include "profiler/import/table/layout.h"

const char *const import_types[] = {"perf-script", "perf-data", "gctrace",     "jvm-log",
                                    "jfr",         "openj9",    "v8-trace-gc", "ghc-eventlog",
                                    "intervals",   "series",    NULL};
static const struct format *const formats[] = {
    &perf_script_format,  &perf_data_format, &gctrace_format, &jvm_log_format,
    &jfr_xml_format,      &jfr_format,       &openj9_format,  &v8_trace_gc_format,
    &ghc_eventlog_format, &intervals_format, &series_format};

static bool begins_with(struct bytes *bytes, const char *magic, size_t length)
{
    size_t size;
    const uint8_t *start = bytes_peek(bytes, length, &size);
    return size >= length && memcmp(start, magic, length) == 0;
}

static void refuse_what_is_not_text(struct job *job)
{
    static const struct {
        const char *magic, *what;
    } kinds[] = {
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
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (begins_with(job->bytes, kinds[i].magic, strlen(kinds[i].magic)))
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

const struct format *detect_binary(struct job *job)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i]->magic &&
            begins_with(job->bytes, formats[i]->magic, formats[i]->magic_bytes))
            return formats[i];
    refuse_what_is_not_text(job);
    return NULL;
}

const struct format *detect_text(struct job *job, bool at_start)
{
    const struct format *format = job->options->columns ? NULL : detect_log(job->lines);
    return format || !at_start ? format : detect_table(job);
}

const struct format *detect_named(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(formats[i]->name, type))
            return formats[i];
    g_assert_not_reached();
}
