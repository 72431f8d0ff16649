#include "profiler/engine.h"

#include "profiler/events/bpf_feed.h"
#include "profiler/events/perf_feed.h"
#include "profiler/host/host.h"
#include "profiler/notes.h"
#include "profiler/sources/waits/hooks.h"

#include <unistd.h>

static size_t sample_bytes(const struct profiler_options *options)
{
    bool copies = options->call_graph == CALL_GRAPH_AUTO || options->call_graph == CALL_GRAPH_DWARF;
    return 1024 + (copies ? options->stack_bytes : 0);
}

// Without the scheduler's programs it would know less of waits than the perf engine does.
struct feed *engine_open_bpf(const struct profiler_options *options, GError **error)
{
    struct feed *feed = bpf_feed_new(sample_bytes(options), (size_t)options->rate_hz, error);
    if (!feed || feed_offers(feed, &(struct hook)WAITS_HOOK, error))
        return feed;
    feed->class->free(feed);
    return NULL;
}

// `refusal` is set where perf stands in for bpf, unless that is only for want of privileges.
static struct feed *open_feed(const struct profiler_options *options, GError **refusal,
                              GError **error)
{
    struct feed *feed = NULL;
    if (options->engine == ENGINE_BPF) {
        if (!(feed = engine_open_bpf(options, error)))
            stall_suffix_error(error, "; or try --engine perf");
        return feed;
    }
    if (options->engine == ENGINE_AUTO && (feed = engine_open_bpf(options, refusal)))
        return feed;
    if (geteuid() != 0 && g_error_matches(*refusal, STALL_ERROR, STALL_ERROR_PERMISSION))
        g_clear_error(refusal);
    return perf_feed_new(sample_bytes(options), (size_t)options->rate_hz, error);
}

struct feed *engine_open(const struct profiler_options *options, struct feed *given,
                         struct writer *writer, GError **error)
{
    struct feed *feed = given;
    g_autoptr(GError) refusal = NULL;
    if (!feed)
        HOST_DO(feed = open_feed(options, &refusal, error));
    g_prefix_error(error, "cannot record: ");
    g_autoptr(GString) reason =
        HOST_TEXT(feed && refusal ? g_string_new(refusal->message) : NULL, "why not BPF");
    if (reason)
        writer_add_note(writer, &note_engine_fell_back, 0, NONE, NULL,
                        NOTE_TEXT("reason", reason->str));
    return feed;
}
