#include "profiler/import/import.h"

#include "profiler/import/detect.h"
#include "profiler/import/table/layout.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/number.h"

#include <sys/stat.h>

struct import {
    struct job job;   // it comes first, so that open_next finds the rest
    GPtrArray *paths; // borrowed strings
    const struct format *format;
    char *columns; // of a table's first file
};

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

static const char *name_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_equal(path, "-") ? "standard input" : g_intern_string(name);
}

// Patterns such as `gc.log gc.log*` name a file twice.
static GPtrArray *distinct_paths(const char *const *paths)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *distinct = g_ptr_array_new();
    for (struct stat status; *paths; paths++)
        if (g_str_equal(*paths, "-") || stat(*paths, &status) != 0 ||
            g_hash_table_add(seen, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
                                                   (uintmax_t)status.st_ino)))
            g_ptr_array_add(distinct, (char *)*paths);
    return distinct;
}

// Passes over empty files, such as a log that has just been rotated. False if no other is left.
static bool open_bytes(struct import *import)
{
    struct job *job = &import->job;
    size_t size = 0;
    while (size == 0 && !job->failure && job->file_number < job->file_count) {
        job->path = import->paths->pdata[job->file_number++];
        job->name = name_of(job->path);
        g_clear_pointer(&job->lines, lines_free);
        bytes_free(job->bytes);
        job->bytes = bytes_open(job->path, &job->failure);
        if (job->bytes && bytes_peek(job->bytes, 1, &size) && size == 0)
            bytes_check(job->bytes, &job->failure);
    }
    return size > 0;
}

// NULL if the lines ahead have no header.
static char *describe_columns(struct job *job)
{
    g_autoptr(Layout) layout = layout_find(job->lines, job->options->columns);
    if (!layout)
        return NULL;
    GString *text = g_string_append_c(g_string_new(NULL), layout->separator);
    for (guint i = 0; i < layout->columns->len; i++) {
        const struct column *column = layout_at(layout, i);
        g_string_append_printf(text, "%s %s\n", column->name, column->unit ? column->unit : "");
    }
    return g_string_free(text, false);
}

static void check_columns(struct import *import)
{
    g_autofree char *columns = describe_columns(&import->job);
    if (!import->columns)
        import->columns = g_steal_pointer(&columns);
    else if (columns && !g_str_equal(columns, import->columns))
        job_fail(
            &import->job,
            "its columns or separators are not those of the files before it; import it by itself");
}

// Makes the open file ready to be read, and returns its format; NULL if its start does not show it.
static const struct format *prepare(struct job *job)
{
    const struct format *named = job->options->type ? detect_named(job->options->type) : NULL;
    const struct format *format = detect_binary(job);
    if (format && named && !g_str_equal(format->name, named->name))
        job_fail(job, "its type is %s, not %s; leave out --type", format->name, named->name);
    else if (!format && named && named->magic)
        job_fail(
            job,
            "it does not begin with the header of the type %s; copy it again, or leave out --type",
            named->name);
    if (job->failure || (format && (!format->convert || !format->convert(job))))
        return format;
    job->lines = lines_new(job->bytes);
    return format ? format : named ? named : detect_text(job, true);
}

static bool open_next(struct job *job)
{
    struct import *import = (struct import *)job;
    if (!open_bytes(import))
        return false;
    const struct format *format = prepare(job);
    if (!import->format)
        import->format = format;
    else if (format ? format != import->format : import->format->magic != NULL)
        job_fail(job, "it is not of the kind of the files before it (%s); import it by itself",
                 import->format->name);
    if (!job->failure && job->file_count > 1 &&
        (import->format == &series_format || import->format == &intervals_format))
        check_columns(import);
    return !job->failure;
}

// A log's first record may come after any amount of other output.
static void find_format(struct import *import)
{
    struct job *job = &import->job;
    while (!import->format && job_commit(job)) {
        size_t count = 0;
        while (lines_peek(job->lines, count))
            count++;
        for (size_t i = 0; i < count; i++)
            lines_next(job->lines);
        if (count)
            import->format = detect_text(job, false);
        else if (job->file_number == job->file_count || !job_next_file(job))
            break;
    }
    g_autofree char *types = g_strjoinv(", ", (char **)import_types);
    if (!import->format)
        job_fail(job,
                 "it is not a recording, nor of a type that can be imported (%s); give 'stallscope "
                 "import' its --type, or the --columns of a table",
                 types);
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

static void run(struct import *import)
{
    struct job *job = &import->job;
    if (!open_next(job))
        job_fail(job, "it is empty; copy it again");
    find_format(import);
    if (!import->format)
        return;
    check_options(job, import->format);
    if (job->failure)
        return;
    if (!job->options->into)
        writer_header(job->writer)->origin = import->format->name;
    import->format->read(job);
}

static const char *subject_of(const GPtrArray *paths)
{
    const char *first = name_of(paths->pdata[0]);
    g_autofree char *all = g_strdup_printf("%s and %u more", first, paths->len - 1);
    return paths->len == 1 ? first : g_intern_string(all);
}

bool import_files(const char *const *paths, const struct import_options *options,
                  struct writer *writer, GError **error)
{
    g_autoptr(GPtrArray) distinct = distinct_paths(paths);
    g_autoptr(GString) unreadable = g_string_new(NULL);
    struct import import = {{.options = options,
                             .writer = writer,
                             .file_count = distinct->len,
                             .open_next = open_next,
                             .seen = NOTHING_SEEN,
                             .unreadable = unreadable},
                            distinct};
    struct job *job = &import.job;
    if (options->span && !read_span(options->span, job->span, error))
        return false;
    if (!options->into)
        writer_header(writer)->subject = subject_of(distinct);

    run(&import);
    bool done = job_finish(job, error);
    if (!done)
        g_prefix_error(error, "cannot import %s: ",
                       distinct->len > 1 && job->all_read ? subject_of(distinct)
                       : g_strcmp0(job->path, "-") == 0   ? job->name
                                                          : job->path);
    else if (!options->into)
        writer_header(writer)->complete = true;
    job_clear(job);
    g_free(import.columns);
    return done;
}

bool import_file(const char *path, const struct import_options *options, struct writer *writer,
                 GError **error)
{
    return import_files((const char *[]){path, NULL}, options, writer, error);
}
