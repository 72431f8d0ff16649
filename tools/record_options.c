#include "tools/record_options.h"

#include "tools/condition.h"

#define DEFAULT_TRIGGER_MIB 64
#define DEFAULT_RATE_HZ 999
#define DEFAULT_BUDGET 0.02
#define WATCH_KEEP_NS (60 * NS_PER_S)
#define LEAST_MAX_KIB 256 // an empty recording takes two thirds of this

// The options as they were typed.
struct words {
    char *output, *duration, *rate, *call_graph, *stack_bytes, *runtime, *pause, *sync, *budget,
        *keep, *trigger_size, *metrics, *max_size, *engine, *format;
    gboolean force, no_canary, no_ask;
};

void record_options_clear(struct record_options *options)
{
    target_options_clear(&options->target);
    g_clear_pointer(&options->triggers, g_ptr_array_unref);
    g_clear_pointer(&options->strings, g_ptr_array_unref);
    g_clear_pointer(&options->profiler.events, g_strfreev);
}

static bool parse_span(const char *what, const char *text, int64_t least_ns, const char *least,
                       int64_t *duration_ns, GError **error)
{
    return !text || (command_duration(what, text, duration_ns, error) &&
                     (*duration_ns >= least_ns ||
                      stall_fail(error, STALL_ERROR_USAGE, "%s must be at least %s", what, least)));
}

static bool parse_max_size(const char *text, int64_t *bytes, GError **error)
{
    return !text || (command_size("--max-size", text, bytes, error) &&
                     (*bytes >= LEAST_MAX_KIB << 10 ||
                      stall_fail(error, STALL_ERROR_USAGE, "--max-size must be at least %dK",
                                 LEAST_MAX_KIB)));
}

static bool check_metrics_apart(const struct record_options *options, GError **error)
{
    if (!options->metrics)
        return true;
    g_autofree char *metrics = g_canonicalize_filename(options->metrics, NULL);
    g_autofree char *output = g_canonicalize_filename(options->output, NULL);
    return !g_str_equal(metrics, output) ||
           stall_fail(error, STALL_ERROR_USAGE,
                      "--metrics names the recording; give it a file of its own");
}

static bool parse_budget(const char *text, double *budget, GError **error)
{
    if (!text || g_str_equal(text, "off")) {
        *budget = text ? 0 : DEFAULT_BUDGET;
        return true;
    }
    char *end;
    *budget = g_ascii_strtod(text, &end) / 100;
    return (g_str_equal(end, "%") && *budget > 0 && *budget <= 1) ||
           stall_fail(error, STALL_ERROR_USAGE,
                      "--budget: '%s' is neither 'off' nor a percentage above 0, as in 2%%", text);
}

static bool parse_sampling(struct profiler_options *profiler, const struct words *words,
                           GError **error)
{
    static const char *const call_graphs[] = {"auto", "fp", "dwarf", "none", NULL};
    static const char *const engines[] = {"auto", "bpf", "perf", NULL};
    int call_graph = CALL_GRAPH_AUTO, engine = ENGINE_AUTO;
    int64_t rate_hz = DEFAULT_RATE_HZ;
    if ((words->rate && !command_number("-F", words->rate, 1, 50000, &rate_hz, error)) ||
        (words->engine && !command_choice("--engine", words->engine, engines, &engine, error)) ||
        (words->call_graph &&
         !command_choice("--call-graph", words->call_graph, call_graphs, &call_graph, error)))
        return false;

    // Unless told, faster sampling copies less, so that the rings' traffic stays about the same.
    int64_t stack_bytes = CLAMP(32768 * INT64_C(2000) / rate_hz, 8192, 32768);
    if (words->stack_bytes &&
        !command_number("--stack-bytes", words->stack_bytes, 64, 65536, &stack_bytes, error))
        return false;

    profiler->engine = engine;
    profiler->rate_hz = (int)rate_hz;
    profiler->rate_is_fixed = words->rate != NULL;
    profiler->call_graph = call_graph;
    profiler->stack_may_grow = !words->rate && !words->stack_bytes;
    profiler->stack_bytes =
        (uint32_t)MIN(stack_bytes, STACK_COPY_BYTES_LIMIT) / 8 * 8; // the kernel's unit
    return parse_budget(words->budget, &profiler->budget, error);
}

static bool parse_target(struct record_options *options, const struct words *words, char **command,
                         GError **error)
{
    if (words->sync && !words->pause)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--sync names a phase of a pause; name the pause with --pause");
    struct profiler_options *profiler = &options->profiler;
    profiler->target = options->target.selector;
    profiler->command = *command ? command : NULL;
    profiler->runtime = words->runtime ? words->runtime : "auto";
    profiler->pause = words->pause;
    profiler->sync = words->sync;
    return true;
}

static bool parse_retention(struct record_options *options, const struct words *words,
                            char **triggers, GError **error)
{
    options->triggers = g_ptr_array_new_with_free_func((GDestroyNotify)condition_free);
    for (char **text = triggers; text && *text; text++) {
        struct condition *trigger = condition_parse("--trigger", *text, error);
        if (!trigger)
            return false;
        g_ptr_array_add(options->triggers, trigger);
    }
    options->trigger_mib = DEFAULT_TRIGGER_MIB;
    if (!parse_span("--keep", words->keep, NS_PER_S, "1s", &options->keep_ns, error) ||
        (words->trigger_size && !command_number("--trigger-size", words->trigger_size, 1, 1 << 20,
                                                &options->trigger_mib, error)))
        return false;
    return !options->keep_ns || record_options_longest_window(options) <= options->keep_ns ||
           stall_fail(error, STALL_ERROR_USAGE,
                      "a --trigger has a window longer than --keep; keep at least that much");
}

int64_t record_options_longest_window(const struct record_options *options)
{
    int64_t longest_ns = 0;
    for (guint i = 0; i < options->triggers->len; i++)
        longest_ns = MAX(longest_ns, condition_window_ns(options->triggers->pdata[i]));
    return longest_ns;
}

static char *dated_name(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stem = g_date_time_format(now, "stallscope-%Y%m%d-%H%M%S");
    char *name = g_strconcat(stem, ".db", NULL);
    for (int n = 2; g_file_test(name, G_FILE_TEST_EXISTS); n++) {
        g_free(name);
        name = g_strdup_printf("%s-%d.db", stem, n);
    }
    return name;
}

// clang-format off
#define PROFILER_OPTION_ENTRIES(words) \
    {"duration", 0, 0, G_OPTION_ARG_FILENAME, &(words).duration, "Stop after this long", "30s"}, \
    {"engine", 0, 0, G_OPTION_ARG_FILENAME, &(words).engine, "Record by bpf or perf (default: bpf if it loads)", "NAME"}, \
    {"frequency", 'F', 0, G_OPTION_ARG_FILENAME, &(words).rate, "Samples a second of CPU time (by default up to 999)", "HZ"}, \
    {"call-graph", 0, 0, G_OPTION_ARG_FILENAME, &(words).call_graph, "Unwind by auto, fp, dwarf or none", "HOW"}, \
    {"stack-bytes", 0, 0, G_OPTION_ARG_FILENAME, &(words).stack_bytes, "Stack to copy for unwinding (default 32768, or more)", "N"}, \
    {"runtime", 0, 0, G_OPTION_ARG_FILENAME, &(words).runtime, "auto, none, a runtime or a runtime file", "NAME"}, \
    {"pause", 0, 0, G_OPTION_ARG_FILENAME, &(words).pause, "Each call of [LIBRARY:]SYMBOL is a pause", "SYMBOL"}, \
    {"sync", 0, 0, G_OPTION_ARG_FILENAME, &(words).sync, "Its time in this one waits for threads", "SYMBOL"}, \
    {"no-ask", 0, 0, G_OPTION_ARG_NONE, &(words).no_ask, "Use no runtime's diagnostics interface", NULL}, \
    {"budget", 0, 0, G_OPTION_ARG_FILENAME, &(words).budget, "The slowdown to allow, or off", "2%"}
// clang-format on

// `options` takes over the text of the words, whether or not this fails.
static bool parse_words(struct record_options *options, const struct command *command,
                        const GOptionEntry *entries, int *argc, char ***argv, GError **error)
{
    bool parsed = command_parse(command, entries, argc, argv, error);
    options->strings = g_ptr_array_new_with_free_func(g_free);
    for (const GOptionEntry *entry = entries; entry->long_name; entry++)
        if (entry->arg == G_OPTION_ARG_FILENAME)
            g_ptr_array_add(options->strings, *(char **)entry->arg_data);
    return parsed && target_options_parse(&options->target, error);
}

static bool parse_recording(struct record_options *options, const struct command *command,
                            const struct words *words, char **arguments, char **triggers,
                            GError **error)
{
    options->metrics = words->metrics;
    options->profiler.canary = !words->no_canary;
    options->profiler.ask = !words->no_ask;
    return target_options_require(&options->target, command, arguments, error) &&
           parse_target(options, words, arguments, error) &&
           parse_sampling(&options->profiler, words, error) &&
           parse_retention(options, words, triggers, error) &&
           parse_max_size(words->max_size, &options->max_bytes, error) &&
           check_metrics_apart(options, error) &&
           parse_span("--duration", words->duration, NS_PER_MS, "1ms", &options->duration_ns,
                      error);
}

bool record_options_parse(struct record_options *options, const struct command *command, int argc,
                          char **argv, GError **error)
{
    struct words words = {0};
    g_auto(GStrv) triggers = NULL;
    // clang-format off
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &words.output, "Write to FILE (default: a new dated file)", "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &words.force, "Replace FILE if it exists", NULL},
        TARGET_OPTION_ENTRIES(options->target),
        PROFILER_OPTION_ENTRIES(words),
        {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &words.max_size, "Stop recording when the file is this large", "1G"},
        {"event", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->profiler.events, "Count this event too", "EVENT"},
        {"no-canary", 0, 0, G_OPTION_ARG_NONE, &words.no_canary, "Do not measure memory latency", NULL},
        {"keep", 0, 0, G_OPTION_ARG_FILENAME, &words.keep, "Keep this much detail, and summaries of the rest", "60s"},
        {"trigger", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &triggers, "Keep the detail around each hit, as of pause>50ms", "CONDITION"},
        {"trigger-size", 0, 0, G_OPTION_ARG_FILENAME, &words.trigger_size, "The most that triggers keep (default 64)", "MIB"},
        {"metrics", 0, 0, G_OPTION_ARG_FILENAME, &words.metrics, "Keep Prometheus metrics in FILE", "FILE"},
        // For developers.
        {"capture", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->capture, NULL, NULL},
        {"replay", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->replay, NULL, NULL},
        {0},
    };
    // clang-format on
    if (!parse_words(options, command, entries, &argc, &argv, error))
        return false;
    options->output = words.output;
    options->force = words.force;
    if (!options->output)
        g_ptr_array_add(options->strings, options->output = dated_name());
    if (options->replay)
        return (options->target.selector.kind == SELECT_NONE && !argv[1] && !options->capture) ||
               stall_fail(error, STALL_ERROR_USAGE,
                          "--replay takes its target and options from the capture; give only -o");
    return parse_recording(options, command, &words, argv + 1, triggers, error);
}

bool watch_options_parse(struct record_options *options, const struct command *command, int argc,
                         char **argv, GError **error)
{
    struct words words = {.no_canary = true};
    // clang-format off
    const GOptionEntry entries[] = {
        FORMAT_OPTION_ENTRY(words.format),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &words.output, "Add the lines to FILE; or in NAME.db keep a flight recording", "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &words.force, "Replace NAME.db if it exists", NULL},
        TARGET_OPTION_ENTRIES(options->target),
        PROFILER_OPTION_ENTRIES(words),
        {0},
    };
    // clang-format on
    if (!parse_words(options, command, entries, &argc, &argv, error))
        return false;
    bool names_recording = words.output && g_str_has_suffix(words.output, ".db");
    options->output = names_recording ? words.output : NULL;
    options->force = words.force;
    options->lines = words.output && !names_recording ? words.output : "-";
    options->keep_ns = WATCH_KEEP_NS;
    return command_format(words.format, &options->as_json, error) &&
           parse_recording(options, command, &words, argv + 1, NULL, error);
}
