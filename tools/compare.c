// stallscope compare: what changed between two recordings, or two sets of them.
#include "tools/command.h"
#include "tools/input.h"
#include "tools/progress.h"
#include "tools/render/comparison.h"
#include "tools/render/comparison_view.h"

#include <glib/gstdio.h>

#define SEPARATOR "--vs"

// GLib moves options out of the arguments, which would lose the separator's place. So it is passed
// through as an argument, which is told from any file's name by its address.
static char separator_mark[] = "vs";

static void mark_separators(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (g_str_equal(argv[i], SEPARATOR))
            argv[i] = separator_mark;
}

// Adds the arguments to `paths`, and counts those of each side.
static bool split_sides(int argc, char **argv, GPtrArray *paths, size_t counts[SIDE_COUNT],
                        GError **error)
{
    size_t separators = 0;
    counts[SIDE_BEFORE] = 1;
    for (int i = 1; i < argc; i++) {
        if (argv[i] != separator_mark) {
            g_ptr_array_add(paths, argv[i]);
            continue;
        }
        separators++;
        counts[SIDE_BEFORE] = paths->len;
    }
    if (separators > 1 || (separators == 0 && paths->len != 2) || counts[SIDE_BEFORE] == 0 ||
        counts[SIDE_BEFORE] == paths->len)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "give two recordings, as in 'stallscope compare BEFORE AFTER', or "
                          "several a side, as in 'stallscope compare BEFORE... " SEPARATOR
                          " AFTER...'");
    counts[SIDE_AFTER] = paths->len - counts[SIDE_BEFORE];
    return true;
}

static bool are_one_run(const struct input *a, const struct input *b)
{
    GStatBuf x, y;
    return g_stat(a->path, &x) == 0 && g_stat(b->path, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino && a->pid == b->pid;
}

// A run that is given twice would pass for two that agree.
static bool check_distinct(struct input *const *inputs, size_t count, GError **error)
{
    for (size_t i = 1; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (are_one_run(inputs[i], inputs[j]))
                return stall_fail(error, STALL_ERROR_USAGE,
                                  "%s is given twice on one side; give each run once",
                                  inputs[i]->path);
    return true;
}

// Fills `inputs`. --pid has one for each path, with commas between.
static bool open_all(GPtrArray *inputs, const GPtrArray *paths, const struct input_options *options,
                     GError **error)
{
    g_auto(GStrv) pids = options->pid ? g_strsplit(options->pid, ",", -1) : NULL;
    if (pids && g_strv_length(pids) != paths->len)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--pid: give one for each recording, as in --pid 4121,4388");
    for (size_t i = 0; i < paths->len; i++) {
        struct input_options range = *options;
        range.pid = pids ? pids[i] : NULL;
        struct input *input = input_open(paths->pdata[i], &range, error);
        if (!input)
            return false;
        g_ptr_array_add(inputs, input);
        if (span_length(input->recording->range) == 0)
            return stall_fail(error, STALL_ERROR_INPUT,
                              "%s has no times, so it has no rates to compare; make recordings "
                              "with 'stallscope record'",
                              input->path);
    }
    return true;
}

// NULL on failure.
static json_t *compare(const GPtrArray *paths, const size_t counts[SIDE_COUNT],
                       const struct input_options *options, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("comparing");
    g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func((GDestroyNotify)input_free);
    if (!open_all(opened, paths, options, error))
        return NULL;
    struct input *const *inputs = (struct input **)opened->pdata;
    if (!check_distinct(inputs, counts[SIDE_BEFORE], error) ||
        !check_distinct(inputs + counts[SIDE_BEFORE], counts[SIDE_AFTER], error))
        return NULL;

    g_autofree struct compared_run *runs = g_new(struct compared_run, opened->len);
    for (size_t i = 0; i < opened->len; i++)
        runs[i] =
            (struct compared_run){inputs[i]->path, input_analyze(inputs[i], ANALYSIS_DEFAULTS)};
    return comparison_json(runs, counts);
}

static int compare_run(int argc, char **argv, GError **error)
{
    g_autofree char *format = NULL;
    g_auto(InputOptions) options = {0};
    gboolean only_for_help = false;
    GOptionEntry entries[] = {
        {"vs", 0, 0, G_OPTION_ARG_NONE, &only_for_help,
         "Stands between the runs before and the runs after; give five or more a side"},
        FORMAT_OPTION_ENTRY(format),
        INPUT_OPTION_ENTRIES(options),
        {0},
    };
    entries[2].description = "Look at these processes: one of each recording";
    entries[2].arg_description = "PID,PID...";
    mark_separators(argc, argv);
    bool as_json;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    size_t counts[SIDE_COUNT] = {0};
    if (!command_parse(&compare_command, entries, &argc, &argv, error) ||
        !command_format(format, &as_json, error) || !split_sides(argc, argv, paths, counts, error))
        return EXIT_USAGE;

    g_autoptr(json_t) document = compare(paths, counts, &options, error);
    if (!document)
        return 1;
    if (as_json) {
        value_print(document);
    } else {
        struct text text = text_for(stdout);
        g_autoptr(json_t) view = comparison_view(document);
        comparison_print(&text, view);
    }
    return 0;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Say what changed between recordings, and whether by more than noise",
    .arguments = "BEFORE AFTER | BEFORE... " SEPARATOR " AFTER...",
    .examples = "  stallscope compare before-*.db " SEPARATOR " after-*.db\n"
                "  stallscope compare before.db after.db\n"
                "  stallscope compare --from 5s --format json before.db after.db\n",
    .run = compare_run,
};
