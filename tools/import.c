// The subcommand `import`.
#include "profiler/import/import.h"
#include "analyzers/words.h"
#include "schema/reader.h"
#include "tools/command.h"
#include "tools/interrupt.h"
#include "tools/output.h"
#include "tools/progress.h"

#include <signal.h>
#include <sys/stat.h>

struct request {
    char *output, *into, *type, *columns, *span, *processors;
    gboolean force;
};

static void request_clear(struct request *request)
{
    g_free(request->output);
    g_free(request->into);
    g_free(request->type);
    g_free(request->columns);
    g_free(request->span);
    g_free(request->processors);
}
typedef struct request Request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static bool check_request(const struct request *request, int argc, char **argv, GError **error)
{
    if (argc < 2)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "import takes one or more files, or - for standard input");
    if (!request->output == !request->into)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "give either -o FILE for a new recording, or --into FILE to add to one");
    if (request->into && (request->force || request->span || request->processors))
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--force, --span and --processors go with -o, not with --into");
    for (int i = 1; request->output && i < argc; i++)
        if (!output_spares(request->output, argv[i], error))
            return false;
    return !request->type ||
           command_choice("--type", request->type, import_types, &(int){0}, error);
}

// The header and the series of a recording that nothing else is writing.
static struct recording *load_target(const char *path, GError **error)
{
    enum { QUIET_S = 2 }; // a recorder rests for less than this between commits
    g_autoptr(Reader) reader = reader_open(path, error);
    struct stat status;
    if (!reader)
        return NULL;
    if (!reader_header(reader)->complete && stat(path, &status) == 0 &&
        time(NULL) - status.st_mtime < QUIET_S) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_BUSY,
                    "%s is still being recorded; import into it once that has ended", path);
        return NULL;
    }
    return reader_load(reader, (struct span){INT64_MIN, INT64_MIN + 1}, error);
}

static void say_summary(struct writer *writer, const struct request *request)
{
    static const struct {
        enum table_id table;
        const char *noun;
    } counted[] = {{TABLE_SAMPLE, "sample"},
                   {TABLE_PAUSE, "pause record"},
                   {TABLE_STALL, "stall"},
                   {TABLE_READING, "reading"}};
    g_autoptr(GString) counts = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(counted); i++) {
        int64_t count = writer_row_count(writer, counted[i].table);
        if (count)
            g_string_append_printf(counts, "%s%" G_GINT64_FORMAT " %s%s", counts->len ? ", " : "",
                                   count, counted[i].noun, words_plural(count));
    }
    if (request->into)
        command_say("added %s to %s", counts->str, request->into);
    else
        command_say("wrote %s (%s): %s", request->output, writer_header(writer)->origin,
                    counts->len ? counts->str : "no pauses and no samples");
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(Request) request = {0};
    g_autofree char *types = g_strjoinv(", ", (char **)import_types);
    g_autofree char *type_help = g_strconcat("One of ", types, "; detected by default", NULL);
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request.output, "Write a new recording", "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &request.force, "Replace that file if it exists", NULL},
        {"into", 0, 0, G_OPTION_ARG_FILENAME, &request.into,
         "Add a series to a recording, aligned by wall clock", "FILE"},
        {"type", 0, 0, G_OPTION_ARG_FILENAME, &request.type, type_help, "TYPE"},
        {"columns", 0, 0, G_OPTION_ARG_FILENAME, &request.columns,
         "Name a table's columns, in order; - leaves one out", "NAME,..."},
        {"span", 0, 0, G_OPTION_ARG_FILENAME, &request.span,
         "When the run began and ended, on the file's own clock", "START:END"},
        {"processors", 0, 0, G_OPTION_ARG_FILENAME, &request.processors,
         "How many the program had, if the file does not say", "N"},
        G_OPTION_ENTRY_NULL,
    };
    int64_t processors = 0;
    if (!command_parse(&import_command, entries, &argc, &argv, error) ||
        !check_request(&request, argc, argv, error) ||
        (request.processors && !command_number("--processors", request.processors, 1,
                                               IMPORT_PROCESSOR_LIMIT, &processors, error)))
        return EXIT_FAILURE;

    interrupt_as_failure();
    signal(SIGXFSZ, SIG_IGN); // the write fails, and says why
    g_autoptr(Recording) into = request.into ? load_target(request.into, error) : NULL;
    if (request.into && !into)
        return EXIT_FAILURE;
    g_autoptr(Writer) writer = into ? writer_append(request.into, error)
                                    : writer_create(request.output, "import", request.force, error);
    if (!writer)
        return EXIT_FAILURE;
    g_autoptr(Progress) progress = progress_start("importing");
    writer_on_note(writer, command_say_note, NULL);
    const struct import_options options = {request.type, request.columns, request.span, processors,
                                           .into = into};
    if (!import_files((const char *const *)argv + 1, &options, writer, error) ||
        !writer_finish(writer, error))
        return EXIT_FAILURE;
    g_clear_pointer(&progress, progress_stop);
    say_summary(writer, &request);
    return 0;
}

const struct command import_command = {
    .name = "import",
    .summary = "Make a recording from GC logs, JFR, perf's data or a table",
    .arguments = "INPUT...",
    .examples =
        "  stallscope import gc.log.gz -o gc.db\n"
        "  perf script | stallscope import - -o profile.db\n"
        "  stallscope import pauses.txt --columns start_ms,duration_ms --span 0s:60s -o p.db\n"
        "  stallscope import load.csv --into api.db\n",
    .run = run,
};
