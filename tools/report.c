// stallscope report: one HTML page about one or more recordings.
#include "tools/command.h"
#include "tools/input.h"
#include "tools/label.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/render/html.h"
#include "tools/render/pictures.h"
#include "tools/sections.h"

#define TABLE_ROWS 10

static json_t *load(const char *path, const struct input_options *range, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("analyzing");
    g_autoptr(Input) input = input_open_to_share(path, range, error);
    if (!input)
        return NULL;
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.pid = input->pid;
    options.top = TABLE_ROWS;
    g_autoptr(Service) service = service_new(input->recording, &options);
    json_t *document = sections_build(verdict_leader(service), NULL);
    pictures_add(document, verdict_leader(service));
    return document;
}

static int report_run(int argc, char **argv, GError **error)
{
    g_autofree char *path = NULL;
    g_auto(InputOptions) range = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write the page here; - is stdout",
         "OUT.html"},
        COMMAND_LINE_OPTION_ENTRY(range),
        INPUT_OPTION_ENTRIES(range),
        {0},
    };
    if (!command_parse(&report_command, entries, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc < 2 || !path)
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "give a recording and a page to write: stallscope report FILE -o OUT.html");
    if (!output_check(path, error))
        return 1;

    g_autoptr(json_t) recordings = json_array();
    for (int i = 1; i < argc; i++) {
        json_t *document =
            output_spares(path, argv[i], error) ? load(argv[i], &range, error) : NULL;
        if (!document)
            return 1;
        g_autofree char *label = label_for(argv + 1, argc - 1, i - 1);
        json_object_set_new(document, "label", value_text(label));
        json_array_append_new(recordings, document);
    }
    g_autoptr(Output) output = output_open(path, error);
    if (!output)
        return 1;
    html_print(output->stream, recordings);
    return output_commit(output, error) ? 0 : 1;
}

const struct command report_command = {
    .name = "report",
    .summary = "Write one HTML page with the verdict, curves, timeline and flame graphs",
    .arguments = "FILE... -o OUT.html",
    .examples = "  stallscope report api.db -o api.html\n"
                "  stallscope report before.db after.db -o fix.html\n"
                "  stallscope report api.db --from 12m --to 13m -o minute.html\n",
    .run = report_run,
};
