// stallscope report: one HTML page about one or more recordings.
#include "tools/command.h"
#include "tools/input.h"
#include "tools/label.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/render/comparison.h"
#include "tools/render/comparison_view.h"
#include "tools/render/html.h"
#include "tools/render/pictures.h"
#include "tools/sections.h"

#define TABLE_ROWS 10

// One recording, open for analysis.
struct shown {
    struct input *input;
    struct service *service;
    json_t *document;
};

static void shown_clear(struct shown *shown)
{
    json_decref(shown->document);
    service_free(shown->service);
    input_free(shown->input);
}
typedef struct shown Shown;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shown, shown_clear)

static bool shown_open(struct shown *shown, const char *path, const char *label,
                       const struct input_options *range, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("analyzing");
    shown->input = input_open_to_share(path, range, error);
    if (!shown->input)
        return false;
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.pid = shown->input->pid;
    options.top = TABLE_ROWS;
    shown->service = service_new(shown->input->recording, &options);
    shown->document = sections_build(verdict_leader(shown->service), NULL);
    pictures_add(shown->document, verdict_leader(shown->service));
    json_object_set_new(shown->document, "label", value_text(label));
    return true;
}

static json_t *side_json(const struct shown *shown)
{
    return json_pack("[{sO sO sO}]", "file", json_object_get(shown->document, "label"), "recording",
                     json_object_get(shown->document, "recording"), "findings",
                     json_object_get(shown->document, "findings"));
}

// What `compare` says of the two; null if either has no times.
static json_t *compare(const struct shown *before, const struct shown *after)
{
    if (span_length(before->input->recording->range) == 0 ||
        span_length(after->input->recording->range) == 0)
        return json_null();
    struct analysis *const subjects[] = {before->service->subject, after->service->subject};
    g_autoptr(Comparison) comparison = comparison_new(subjects, (size_t[]){1, 1});
    g_autoptr(json_t) document = comparison_json(comparison, side_json(before), side_json(after));
    return comparison_view(document);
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
    g_auto(Shown) first = {0};
    for (int i = 1; i < argc; i++) {
        g_auto(Shown) later = {0};
        struct shown *shown = i == 1 ? &first : &later;
        g_autofree char *label = label_for(argv + 1, argc - 1, i - 1);
        if (!output_spares(path, argv[i], error) ||
            !shown_open(shown, argv[i], label, &range, error))
            return 1;
        json_object_set_new(shown->document, "comparison",
                            i > 1 ? compare(&first, shown) : json_null());
        json_array_append(recordings, shown->document);
    }
    g_autoptr(Output) output = output_open(path, error);
    if (!output)
        return 1;
    html_print(output->stream, recordings);
    return output_commit(output, error) ? 0 : 1;
}

const struct command report_command = {
    .name = "report",
    .summary = "Write one HTML page with the verdict, spikes, timeline and flame graphs",
    .arguments = "FILE... -o OUT.html",
    .examples = "  stallscope report api.db -o api.html\n"
                "  stallscope report before.db after.db -o fix.html\n"
                "  stallscope report api.db --from 12m --to 13m -o minute.html\n",
    .run = report_run,
};
