#include "tools/input.h"

#include "profiler/import/import.h"
#include "schema/note.h"
#include "schema/reader.h"
#include "tools/command.h"
#include "tools/time_range.h"

#include <sys/stat.h>

void input_options_clear(struct input_options *options)
{
    g_free(options->from);
    g_free(options->to);
    g_free(options->pid);
    g_free(options->at);
}

void input_free(struct input *input)
{
    if (!input)
        return;
    service_free(input->service);
    recording_free(input->recording);
    g_free(input->path);
    g_free(input);
}

static bool is_recording(const char *path)
{
    g_autoptr(Reader) reader = reader_open(path, NULL);
    return reader != NULL;
}

static char *find_newest(GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, error);
    if (!folder)
        return NULL;
    char *newest = NULL;
    bool newest_is_dated = false;
    int64_t newest_ns = 0;
    for (const char *name; (name = g_dir_read_name(folder));) {
        struct stat status;
        if (name[0] == '.' || stat(name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        bool dated = g_pattern_match_simple("stallscope-*.db", name);
        int64_t time_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
        bool later = time_ns != newest_ns ? time_ns > newest_ns : g_strcmp0(name, newest) > 0;
        bool better = !newest || (dated != newest_is_dated ? dated : later);
        if (better && (dated || is_recording(name))) {
            g_free(newest);
            newest = g_strdup(name);
            newest_is_dated = dated;
            newest_ns = time_ns;
        }
    }
    if (newest)
        command_say("reading %s", newest);
    else
        g_set_error(error, STALL_ERROR, STALL_ERROR_RECORDING,
                    "there is no recording in this folder; name one, or make one with "
                    "'stallscope record'");
    return newest;
}

// The recording has no name once it is open, so nothing is left behind.
static struct reader *import_to_read(const char *path, GError **error)
{
    g_autofree char *name = g_strdup_printf("stallscope-%08x.db", g_random_int());
    g_autofree char *scratch = g_build_filename(g_get_tmp_dir(), name, NULL);
    g_autoptr(Writer) writer = writer_create(scratch, "import", false, error);
    if (writer && import_file(path, &(struct import_options){0}, writer, error) &&
        writer_commit(writer, error))
        return reader_open(writer_path(writer), error);
    if (error && (*error)->code == STALL_ERROR_RECORDING)
        stall_suffix_error(error, " (TMPDIR chooses the folder)");
    return NULL;
}

static struct reader *open_or_import(const char *path, GError **error)
{
    if (g_str_equal(path, "-"))
        return import_to_read(path, error);
    g_autoptr(GError) cause = NULL;
    struct reader *reader = reader_open(path, &cause);
    if (g_error_matches(cause, STALL_ERROR, STALL_ERROR_NOT_DATABASE))
        return import_to_read(path, error);
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return reader;
}

static bool check_pid(const struct input *input, GError **error)
{
    enum { PIDS_LISTED = 8 };
    const struct recording *recording = input->recording;
    g_autoptr(GString) pids = g_string_new(NULL);
    bool elsewhen = false;
    for (uint32_t id = 1, listed = 0; id < recording->process_count; id++) {
        const struct process *process = &recording->processes[id];
        struct span life = recording_process_span(recording, id);
        if (process->pid == input->pid &&
            (recording->header.start_ns == NONE || life.start_ns <= life.end_ns))
            return true;
        elsewhen |= process->pid == input->pid;
        if (process->pid != NONE && listed++ < PIDS_LISTED)
            g_string_append_printf(pids, "%s%" G_GINT64_FORMAT " (%s)", pids->len ? ", " : "",
                                   process->pid, process->name ? process->name : "unnamed");
    }
    return stall_fail(error, STALL_ERROR_FAILED, "%s has no process %" G_GINT64_FORMAT "%s%s",
                      input->path, input->pid,
                      elsewhen    ? " in that range; widen --from and --to"
                      : pids->len ? "; choose among "
                                  : ", and no pids at all; leave out --pid",
                      elsewhen ? "" : pids->str);
}

struct input *input_open(const char *path, const struct input_options *options, GError **error)
{
    g_autoptr(Input) input = g_new0(struct input, 1);
    input->pid = NONE;
    struct time_range times;
    if ((options->pid &&
         !command_number("--pid", options->pid, 0, INT32_MAX, &input->pid, error)) ||
        !time_range_parse(&times, options->from, options->to, options->at, error))
        return NULL;

    input->path = path ? g_strdup(path) : find_newest(error);
    g_autoptr(Reader) reader = input->path ? open_or_import(input->path, error) : NULL;
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    struct span range;
    if (!reader ||
        !time_range_place(&times, reader_header(reader), input->path, zone, &range, error))
        return NULL;
    input->recording = reader_load(reader, range, error);
    if (!input->recording || (input->pid != NONE && !check_pid(input, error)))
        return NULL;
    return g_steal_pointer(&input);
}

static void hide_command_line(struct recording *recording)
{
    // Not the line's first word: a program may rewrite all of it, and a path may hold spaces.
    if (g_str_equal(recording->header.origin, "record"))
        recording->header.subject =
            recording->process_count > 1 ? recording->processes[1].name : NULL;
    // A log may repeat the command line, or anything else that the program printed.
    for (size_t i = 0; i < recording->note_count; i++)
        note_drop_quotes(&recording->notes[i]);
}

struct input *input_open_to_share(const char *path, const struct input_options *options,
                                  GError **error)
{
    struct input *input = input_open(path, options, error);
    if (input && !options->with_command_line)
        hide_command_line(input->recording);
    return input;
}

struct service *input_analyze(struct input *input, struct analysis_options options)
{
    options.pid = input->pid;
    return input->service = service_new(input->recording, &options);
}
