#include "profiler/replay.h"

#include "profiler/notes.h"
#include "profiler/profiler.h"

#define OPTIONS_STEP "options"
#define OPTIONS_TYPE "(iaayaayibiubayayayaaybbd)"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

struct capture_writer *replay_capture(const char *path, const struct profiler_options *options,
                                      struct host *source, GError **error)
{
    struct capture_writer *capture = capture_writer_new(path, source, error);
    if (!capture)
        return NULL;
    char *none[] = {NULL};
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_new(
        "(i^aay^aayibiub^ay^ay^ay^aaybbd)", options->target.kind,
        options->target.words ? options->target.words : none,
        options->command ? options->command : none, options->rate_hz, options->rate_is_fixed,
        options->call_graph, options->stack_bytes, options->stack_may_grow,
        or_empty(options->runtime), or_empty(options->pause), or_empty(options->sync),
        options->events ? options->events : none, options->canary, options->ask, options->budget));
    g_autoptr(GString) step = g_string_new(OPTIONS_STEP),
                       text = g_variant_print_string(all, NULL, false);
    struct host *host = capture_writer_host(capture);
    host->observe(host, CAPTURE_STEP, step);
    host->observe(host, OPTIONS_STEP, text);
    return capture;
}

// `options` borrows from `all`, but for its three lists.
static bool read_options(GVariant *all, struct profiler_options *options)
{
    gboolean rate_is_fixed, stack_may_grow, canary, ask;
    int kind, call_graph;
    g_variant_get(all, "(i^aay^aayibiub^&ay^&ay^&ay^aaybbd)", &kind, &options->target.words,
                  &options->command, &options->rate_hz, &rate_is_fixed, &call_graph,
                  &options->stack_bytes, &stack_may_grow, &options->runtime, &options->pause,
                  &options->sync, &options->events, &canary, &ask, &options->budget);
    options->rate_is_fixed = rate_is_fixed;
    options->call_graph = call_graph;
    options->stack_may_grow = stack_may_grow;
    options->canary = canary;
    options->ask = ask;
    options->runtime = or_null(options->runtime);
    options->pause = or_null(options->pause);
    options->sync = or_null(options->sync);
    options->target.kind = kind;
    if (kind != SELECT_NONE)
        g_clear_pointer(&options->command, g_strfreev);
    return options->rate_hz > 0 && options->stack_bytes <= UINT16_MAX &&
           (unsigned)kind < SELECTOR_KINDS &&
           (options->command ? options->command : options->target.words)[0];
}

static bool run_steps(struct capture_reader *capture, const struct profiler_options *options,
                      struct writer *writer, GError **error)
{
    const struct profiler_inputs inputs = {.host = capture_reader_host(capture)};
    g_autoptr(Profiler) profiler = profiler_start(options, writer, &inputs, error);
    if (!profiler)
        return false;
    for (const char *step; (step = capture_reader_step(capture));) {
        if (g_str_equal(step, STEP_TICK)) {
            profiler_tick(profiler);
        } else if (g_str_equal(step, STEP_FORGET)) {
            profiler_forget(profiler);
        } else if (g_str_equal(step, STEP_FLUSH)) {
            profiler_flush(profiler);
            if (!writer_commit(writer, error))
                return false;
        } else if (g_str_equal(step, STEP_STOP)) {
            profiler_stop(profiler);
            writer_header(writer)->complete = true;
        }
    }
    if (capture_reader_divergence(capture))
        writer_add_note(writer, &note_replay_differs, 0, NONE, capture_reader_divergence(capture));
    return writer_finish(writer, error);
}

bool replay_run(const char *path, struct writer *writer, GError **error)
{
    g_autoptr(CaptureReader) capture = capture_reader_new(path, error);
    if (!capture)
        return false;
    struct host *host = capture_reader_host(capture);
    g_autoptr(GString) text =
        capture_reader_step(capture) ? host->answer(host, OPTIONS_STEP) : NULL;
    g_autoptr(GVariant) all =
        text ? g_variant_parse(G_VARIANT_TYPE(OPTIONS_TYPE), text->str, NULL, NULL, NULL) : NULL;
    struct profiler_options options = {0};
    bool has_start = all && read_options(all, &options) &&
                     g_strcmp0(capture_reader_step(capture), STEP_START) == 0;
    G_GNUC_UNUSED g_auto(GStrv) command = options.command, events = options.events,
                                words = options.target.words;
    if (!has_start)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "cannot replay %s: it ends or is damaged before the recording begins; "
                          "capture another run",
                          path);
    return run_steps(capture, &options, writer, error);
}
