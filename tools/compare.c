// stallscope compare: what changed between two recordings, or two sets of them.
#include "tools/command.h"
#include "tools/input.h"
#include "tools/progress.h"
#include "tools/render/comparison.h"
#include "tools/render/comparison_view.h"
#include "tools/sections.h"

#include <glib/gstdio.h>

#define SEPARATOR "--vs"

// One recording, open for analysis.
struct subject {
    struct input *input;
    struct service *service;
};

static void subject_clear(void *data)
{
    struct subject *subject = data;
    service_free(subject->service);
    input_free(subject->input);
}

static bool subject_open(struct subject *subject, const char *path,
                         const struct input_options *range, GError **error)
{
    subject->input = input_open(path, range, error);
    if (!subject->input)
        return false;
    if (span_length(subject->input->recording->range) == 0)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "%s has no times, so it has no rates to compare; make recordings with "
                          "'stallscope record'",
                          path);
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.pid = subject->input->pid;
    subject->service = service_new(subject->input->recording, &options);
    return true;
}

static json_t *side_json(const struct subject *subjects, size_t count)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *run = sections_build(verdict_leader(subjects[i].service), "recording,findings");
        json_object_set_new(run, "file", value_text(subjects[i].input->path));
        json_array_append_new(runs, run);
    }
    return runs;
}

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

static bool are_one_run(const struct subject *a, const struct subject *b)
{
    GStatBuf x, y;
    return g_stat(a->input->path, &x) == 0 && g_stat(b->input->path, &y) == 0 &&
           x.st_dev == y.st_dev && x.st_ino == y.st_ino && a->input->pid == b->input->pid;
}

// A run that is given twice would pass for two that agree.
static bool check_distinct(const struct subject *subjects, size_t count, GError **error)
{
    for (size_t i = 1; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (are_one_run(&subjects[i], &subjects[j]))
                return stall_fail(error, STALL_ERROR_USAGE,
                                  "%s is given twice on one side; give each run once",
                                  subjects[i].input->path);
    return true;
}

// Fills `subjects`. --pid has one for each path, with commas between.
static bool open_all(GArray *subjects, const GPtrArray *paths, const struct input_options *options,
                     GError **error)
{
    g_auto(GStrv) pids = options->pid ? g_strsplit(options->pid, ",", -1) : NULL;
    if (pids && g_strv_length(pids) != paths->len)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--pid: give one for each recording, as in --pid 4121,4388");
    g_array_set_size(subjects, paths->len);
    for (size_t i = 0; i < paths->len; i++) {
        struct input_options range = *options;
        range.pid = pids ? pids[i] : NULL;
        if (!subject_open(&g_array_index(subjects, struct subject, i), paths->pdata[i], &range,
                          error))
            return false;
    }
    return true;
}

// NULL on failure.
static json_t *compare(const GPtrArray *paths, const size_t counts[SIDE_COUNT],
                       const struct input_options *options, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("comparing");
    g_autoptr(GArray) subjects = g_array_new(false, true, sizeof(struct subject));
    g_array_set_clear_func(subjects, subject_clear);
    if (!open_all(subjects, paths, options, error))
        return NULL;
    const struct subject *before = (struct subject *)subjects->data;
    const struct subject *after = before + counts[SIDE_BEFORE];
    if (!check_distinct(before, counts[SIDE_BEFORE], error) ||
        !check_distinct(after, counts[SIDE_AFTER], error))
        return NULL;

    g_autoptr(GPtrArray) analyses = g_ptr_array_new();
    for (size_t i = 0; i < subjects->len; i++)
        g_ptr_array_add(analyses, before[i].service->subject);
    g_autoptr(Comparison) comparison = comparison_new((struct analysis **)analyses->pdata, counts);
    return comparison_json(comparison, side_json(before, counts[SIDE_BEFORE]),
                           side_json(after, counts[SIDE_AFTER]));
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
