#include "profiler/engine.h"

#include "profiler/events/bpf_feed.h"
#include "profiler/events/perf_feed.h"
#include "profiler/host/host.h"

static struct feed *open_feed(const struct profiler_options *options, GError **error)
{
    bool copies = options->call_graph == CALL_GRAPH_AUTO || options->call_graph == CALL_GRAPH_DWARF;
    size_t sample_bytes = 1024 + (copies ? options->stack_bytes : 0);
    struct feed *feed = (options->engine == ENGINE_BPF ? bpf_feed_new : perf_feed_new)(
        sample_bytes, (size_t)options->rate_hz, error);
    if (!feed)
        g_prefix_error(error, "cannot record: ");
    return feed;
}

struct feed *engine_open(const struct profiler_options *options,
                         G_GNUC_UNUSED struct writer *writer, GError **error)
{
    struct feed *feed = NULL;
    HOST_DO(feed = open_feed(options, error));
    return feed;
}
