// stallscope analyze: prints a recording's verdict and sections, and checks conditions.
#include "analyzers/decision.h"
#include "tools/command.h"
#include "tools/condition.h"
#include "tools/input.h"
#include "tools/progress.h"
#include "tools/sections.h"

// How many entries of each list the text report shows, unless --top or --only asks for more.
enum { BRIEF_ROWS = 5 };
enum { MOST_WINDOWS = 1000 };

struct request {
    // As the user typed them.
    struct input_options input;
    char *format_name, *only, *top, *windows, *include, **fail_if;
    gboolean per_thread;

    bool as_json;
    struct analysis_options options;
    GArray *windows_ns;
    GPtrArray *conditions;
};

static void request_clear(struct request *request)
{
    input_options_clear(&request->input);
    g_free(request->format_name);
    g_free(request->only);
    g_free(request->top);
    g_free(request->windows);
    g_free(request->include);
    g_strfreev(request->fail_if);
    g_array_unref(request->windows_ns);
    g_ptr_array_unref(request->conditions);
}
typedef struct request Request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

// The items of a list with commas. An empty list has one empty item, which its reader refuses.
static char **split_list(const char *list)
{
    char **items = *list ? g_strsplit(list, ",", -1) : g_strdupv((char *[]){"", NULL});
    for (size_t i = 0; items[i]; i++)
        g_strstrip(items[i]);
    return items;
}

static bool read_windows(struct request *request, GError **error)
{
    g_auto(GStrv) items = split_list(request->windows);
    GArray *windows = request->windows_ns;
    for (size_t i = 0; items[i]; i++) {
        int64_t window_ns;
        if (!command_duration("--windows", items[i], &window_ns, error))
            return false;
        if (window_ns == 0 || i == MOST_WINDOWS)
            return stall_fail(error, STALL_ERROR_USAGE,
                              "--windows: give up to %d windows, each longer than 0", MOST_WINDOWS);
        guint place = 0;
        while (place < windows->len && g_array_index(windows, int64_t, place) < window_ns)
            place++;
        if (place == windows->len || g_array_index(windows, int64_t, place) != window_ns)
            g_array_insert_val(windows, place, window_ns);
    }
    request->options.windows_ns = (const int64_t *)windows->data;
    request->options.window_count = windows->len;
    return true;
}

static bool read_include(struct request *request, GError **error)
{
    const char *stalls[KIND_WORKING + 1] = {0};
    memcpy(stalls, kind_names, KIND_WORKING * sizeof *stalls);
    g_auto(GStrv) items = split_list(request->include);
    for (size_t i = 0; items[i]; i++) {
        int kind;
        if (!command_choice("--include", items[i], stalls, &kind, error))
            return false;
        request->options.include |= KIND_BIT(kind);
    }
    return true;
}

static bool read_options(struct request *request, GError **error)
{
    int64_t top = (int64_t)request->options.top;
    if (!command_format(request->format_name, &request->as_json, error) ||
        (request->only && !sections_check(request->only, error)) ||
        (request->top && !command_number("--top", request->top, 0, INT32_MAX, &top, error)) ||
        (request->windows && !read_windows(request, error)) ||
        (request->include && !read_include(request, error)))
        return false;
    request->options.top = (size_t)top;
    request->options.per_thread = request->per_thread;
    if (request->per_thread && !request->include)
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "--per-thread needs the kinds to count, as in --include stw,assist,sweep");
    for (size_t i = 0; request->fail_if && request->fail_if[i]; i++) {
        struct condition *condition = condition_parse("--fail-if", request->fail_if[i], error);
        if (!condition)
            return false;
        g_ptr_array_add(request->conditions, condition);
    }
    return true;
}

static struct input *read_input(const struct request *request, const char *path, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("reading the recording");
    return input_open(path, &request->input, error);
}

static json_t *build_result(struct service *service, const char *wanted)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("analyzing");
    return sections_build(sections_leader(service, wanted), wanted);
}

static void print_result(const struct request *request, struct service *service)
{
    // Text needs `recording` for its title and its times.
    bool as_text = !request->as_json;
    g_autofree char *wanted =
        request->only ? g_strconcat(request->only, as_text ? ",recording" : "", NULL) : NULL;
    g_autoptr(json_t) document = build_result(service, wanted);
    if (!as_text) {
        value_print(document);
        return;
    }
    struct text text = text_for(stdout);
    text.rows = request->only || request->top ? SIZE_MAX : BRIEF_ROWS;
    text.all_windows = request->windows;
    sections_print(&text, document, request->only);
}

// One that holds outweighs one that cannot be decided, since the answer is "fail" either way.
static int check_conditions(const struct request *request, struct service *service)
{
    int status = 0;
    fflush(stdout);
    for (guint i = 0; i < request->conditions->len; i++) {
        const struct condition *condition = request->conditions->pdata[i];
        struct progress *progress = progress_start("checking the conditions");
        g_auto(Decision) decision = decision_for(service, condition);
        g_autofree char *reason = condition_reason(service->subject->recording, &decision);
        progress_stop(progress);
        if (decision.outcome == OUTCOME_HOLDS) {
            command_say("%s holds: %s", condition_text(condition), reason);
            status = EXIT_CONDITION_HELD;
        } else if (decision.outcome == OUTCOME_UNDECIDED) {
            command_say("cannot decide %s: %s", condition_text(condition), reason);
            status = MAX(status, EXIT_FAILURE);
        }
    }
    return status;
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(Request) request = {
        .options = ANALYSIS_DEFAULTS,
        .windows_ns = g_array_new(false, false, sizeof(int64_t)),
        .conditions = g_ptr_array_new_with_free_func((GDestroyNotify)condition_free),
    };
    const GOptionEntry entries[] = {
        FORMAT_OPTION_ENTRY(request.format_name),
        {"only", 0, 0, G_OPTION_ARG_FILENAME, &request.only,
         "Show these sections, in full: findings, mmu, pauses, hot...", "SECTION,..."},
        INPUT_OPTION_ENTRIES(request.input),
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &request.top, "Cut lists at N entries; 0 for all",
         "N"},
        {"windows", 0, 0, G_OPTION_ARG_FILENAME, &request.windows,
         "Measure utilization over windows of these lengths", "TIME,..."},
        {"include", 0, 0, G_OPTION_ARG_FILENAME, &request.include,
         "Add a curve that counts these kinds of time as lost", "KIND,..."},
        {"per-thread", 0, 0, G_OPTION_ARG_NONE, &request.per_thread,
         "Make that curve the worst thread's", NULL},
        {"fail-if", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request.fail_if,
         "Exit with status 3 if this holds; may be repeated", "CONDITION"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&analyze_command, entries, &argc, &argv, error) ||
        !read_options(&request, error))
        return EXIT_FAILURE;
    if (argc > 2) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                    "analyze takes one file; 'stallscope compare' takes two");
        return EXIT_FAILURE;
    }
    g_autoptr(Input) input = read_input(&request, argc > 1 ? argv[1] : NULL, error);
    if (!input)
        return EXIT_FAILURE;
    struct service *service = input_analyze(input, request.options);
    print_result(&request, service);
    return check_conditions(&request, service);
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Say what stalled a recorded program",
    .arguments = "[FILE]",
    .examples = "  stallscope analyze                      the newest recording in this folder\n"
                "  stallscope analyze api.db --only pauses --from 12s --to 13s\n"
                "  stallscope analyze api.db --at 14:03:07\n"
                "  stallscope analyze api.db --include stw,assist --windows 50ms,1s --format json\n"
                "  stallscope analyze api.db --fail-if 'pause>50ms' --fail-if 'mmu(100ms)<0.5'\n",
    .run = run,
};
