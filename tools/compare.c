// stallscope compare: what changed between two recordings.
#include "tools/command.h"
#include "tools/input.h"
#include "tools/progress.h"
#include "tools/render/comparison.h"
#include "tools/sections.h"

struct side {
    struct input *input;
    struct study *study;
};

static void side_clear(struct side *side)
{
    study_free(side->study);
    input_free(side->input);
}
typedef struct side Side;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

static bool side_open(struct side *side, const char *path, const struct input_options *range,
                      GError **error)
{
    side->input = input_open(path, range, error);
    if (!side->input)
        return false;
    if (span_length(side->input->recording->range) == 0)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "%s has no times, so it has no rates to compare; make recordings with "
                          "'stallscope record'",
                          path);
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.pid = side->input->pid;
    side->study = study_new(side->input->recording, &options);
    return true;
}

static json_t *side_json(const struct side *side)
{
    json_t *value = sections_build(side->study->analysis, "recording,findings");
    json_object_set_new(value, "file", value_text(side->input->path));
    return value;
}

// --pid is BEFORE's, then a comma, then AFTER's.
static bool split_pids(struct input_options *before, struct input_options *after, GError **error)
{
    *after = (struct input_options){g_strdup(before->from), g_strdup(before->to)};
    if (!before->pid)
        return true;
    char *comma = strchr(before->pid, ',');
    if (!comma)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--pid: give one for each recording, as in --pid 4121,4388");
    *comma = '\0';
    after->pid = g_strdup(comma + 1);
    return true;
}

static int compare_run(int argc, char **argv, GError **error)
{
    g_autofree char *format = NULL;
    g_auto(InputOptions) before_range = {0};
    g_auto(InputOptions) after_range = {0};
    GOptionEntry entries[] = {
        FORMAT_OPTION_ENTRY(format),
        INPUT_OPTION_ENTRIES(before_range),
        {0},
    };
    entries[1].description = "Look at these processes: one of each recording";
    entries[1].arg_description = "PID,PID";
    bool as_json;
    if (!command_parse(&compare_command, entries, &argc, &argv, error) ||
        !command_format(format, &as_json, error) || !split_pids(&before_range, &after_range, error))
        return EXIT_USAGE;
    if (argc != 3)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "give two recordings: stallscope compare BEFORE AFTER");

    g_autoptr(Progress) progress = progress_start("comparing");
    g_auto(Side) before = {0};
    g_auto(Side) after = {0};
    if (!side_open(&before, argv[1], &before_range, error) ||
        !side_open(&after, argv[2], &after_range, error))
        return 1;
    g_autoptr(Comparison) comparison =
        comparison_new(before.study->analysis, after.study->analysis);
    g_autoptr(json_t) document = comparison_json(comparison, side_json(&before), side_json(&after));
    g_clear_pointer(&progress, progress_stop);
    if (as_json) {
        value_print(document);
    } else {
        struct text text = text_for(stdout);
        comparison_print(&text, document);
    }
    return 0;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Say what changed between two recordings, and whether by more than noise",
    .arguments = "BEFORE AFTER",
    .examples = "  stallscope compare before.db after.db\n"
                "  stallscope compare --from 5s --format json before.db after.db\n",
    .run = compare_run,
};
