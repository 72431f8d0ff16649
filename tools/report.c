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

// The recordings so far. Only the first stays open, since each later one is compared with it.
struct report {
    json_t *results;    // each one's sections, and its label
    json_t *recordings; // those, with the pictures and the comparison
    struct input *first;
};

static void report_clear(struct report *report)
{
    json_decref(report->results);
    json_decref(report->recordings);
    input_free(report->first);
}
typedef struct report Report;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

// What `compare` says of the first and `later`; null if either has no times.
static json_t *compare(const struct report *report, const struct input *later, const char *label)
{
    if (span_length(report->first->recording->range) == 0 ||
        span_length(later->recording->range) == 0)
        return json_null();
    const struct compared_run runs[] = {
        {member_text(json_array_get(report->results, 0), "label"), report->first->service},
        {label, later->service}};
    g_autoptr(json_t) document = comparison_json(runs, (size_t[]){1, 1});
    return comparison_view(document);
}

static bool report_add(struct report *report, const char *path, const char *label,
                       const struct input_options *range, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("analyzing");
    g_autoptr(Input) input = input_open_to_share(path, range, error);
    if (!input)
        return false;
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.top = TABLE_ROWS;
    struct analysis *leader = verdict_leader(input_analyze(input, options));
    json_t *result = sections_build(leader, NULL);
    json_object_set_new(result, "label", value_text(label));
    json_array_append_new(report->results, result);

    json_t *recording = json_copy(result);
    pictures_add(recording, leader);
    json_object_set_new(recording, "comparison",
                        report->first ? compare(report, input, label) : json_null());
    json_array_append_new(report->recordings, recording);
    if (!report->first)
        report->first = g_steal_pointer(&input);
    return true;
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

    g_auto(Report) report = {json_array(), json_array()};
    for (int i = 1; i < argc; i++) {
        g_autofree char *label = label_for(argv + 1, argc - 1, i - 1);
        if (!output_spares(path, argv[i], error) ||
            !report_add(&report, argv[i], label, &range, error))
            return 1;
    }
    g_autoptr(Output) output = output_open(path, error);
    if (!output)
        return 1;
    html_print(output->stream, report.results, report.recordings);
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
