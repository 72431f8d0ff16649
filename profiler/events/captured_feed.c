#include "profiler/events/captured_feed.h"

// The source runs with no host: what it asks of the machine is its own affair.
struct captured_feed {
    struct feed feed;
    struct feed *source; // NULL in a replay
    struct host *host;
};

// Each answer to this question begins with one of these.
#define NEXT "feed"
struct item {
    enum { ITEM_RECORD, ITEM_GAP, ITEM_HORIZON } type;
    struct gap gap; // of a record, only its stream; the record follows
    int64_t horizon_ns;
};

// Returns the answer that holds: `text`, unless this is a replay.
static GString *exchange(const struct captured_feed *self, const char *question, GString *text)
{
    if (!self->source)
        return self->host->answer(self->host, question);
    self->host->observe(self->host, question, text);
    return text;
}

// Its three flags, and then its ids.
static GString *pack(const struct subscription *subscription)
{
    const char flags[] = {subscription->may_repeat, subscription->can_pause,
                          subscription->is_per_cpu};
    return g_string_append_len(g_string_new_len(flags, sizeof flags), subscription->ids->data,
                               (gssize)(subscription->ids->len * sizeof(uint64_t)));
}

static struct subscription *unpack(const GString *bytes)
{
    struct subscription subscription = {g_array_new(false, false, sizeof(uint64_t))};
    if (bytes && bytes->len >= 3) {
        subscription.may_repeat = bytes->str[0];
        subscription.can_pause = bytes->str[1];
        subscription.is_per_cpu = bytes->str[2];
        g_array_append_vals(subscription.ids, bytes->str + 3, (bytes->len - 3) / sizeof(uint64_t));
    }
    return g_memdup2(&subscription, sizeof subscription);
}

static struct subscription *subscribe(struct feed *feed, const struct feed_request *request,
                                      GError **error)
{
    const struct captured_feed *self = (struct captured_feed *)feed;
    struct feed *source = self->source;
    g_autoptr(GError) cause = NULL;
    struct host *host = host_use(NULL);
    struct subscription *live = source ? source->class->subscribe(source, request, &cause) : NULL;
    host_use(host);

    g_autofree char *question = g_strconcat("subscribe to ", request->name, NULL);
    g_autoptr(GString) outcome =
        exchange(self, question, source ? host_spell_outcome(live, cause) : NULL);
    if (!host_parse_outcome(outcome, error))
        return NULL;
    g_autoptr(GString) bytes = exchange(self, question, live ? pack(live) : NULL);
    return live ? live : unpack(bytes);
}

static void enable(struct feed *feed, struct subscription *subscription, bool on)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source)
        source->class->enable(source, subscription, on);
}

static void unsubscribe(struct feed *feed, struct subscription *subscription)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source) {
        source->class->unsubscribe(source, subscription);
        return;
    }
    g_array_unref(subscription->ids);
    g_free(subscription);
}

struct relay {
    const struct captured_feed *self;
    const struct feed_reader *reader;
};

static void observe(const struct captured_feed *self, const struct item *item,
                    const struct record *record)
{
    g_autoptr(GString) bytes = g_string_new_len((const char *)item, sizeof *item);
    if (record)
        record_pack(record, bytes);
    exchange(self, NEXT, bytes);
}

static void relay_record(void *data, enum stream stream, struct record *record)
{
    const struct relay *relay = data;
    observe(relay->self, &(struct item){ITEM_RECORD, {stream}}, record);
    host_use(relay->self->host);
    relay->reader->record(relay->reader->data, stream, record);
    host_use(NULL);
}

static void relay_gap(void *data, const struct gap *gap)
{
    const struct relay *relay = data;
    observe(relay->self, &(struct item){ITEM_GAP, *gap}, NULL);
    host_use(relay->self->host);
    relay->reader->gap(relay->reader->data, gap);
    host_use(NULL);
}

static int64_t take_again(const struct captured_feed *self, const struct feed_reader *reader)
{
    for (;;) {
        g_autoptr(GString) bytes = exchange(self, NEXT, NULL);
        struct item item;
        struct record record;
        size_t offset = sizeof item;
        if (!bytes || bytes->len < sizeof item)
            return 0;
        memcpy(&item, bytes->str, sizeof item);
        if (item.type == ITEM_HORIZON || (unsigned)item.gap.stream >= STREAM_COUNT)
            return item.horizon_ns;
        if (item.type == ITEM_GAP)
            reader->gap(reader->data, &item.gap);
        else if (record_unpack(bytes, &offset, &record))
            reader->record(reader->data, item.gap.stream, &record);
    }
}

static int64_t take(struct feed *feed, const struct feed_reader *reader)
{
    const struct captured_feed *self = (struct captured_feed *)feed;
    if (!self->source)
        return take_again(self, reader);
    struct relay relay = {self, reader};
    struct host *host = host_use(NULL);
    int64_t horizon_ns = self->source->class->take(
        self->source, &(struct feed_reader){relay_record, relay_gap, &relay, reader->deadline_ns});
    host_use(host);
    observe(self, &(struct item){ITEM_HORIZON, .horizon_ns = horizon_ns}, NULL);
    return horizon_ns;
}

static void stop(struct feed *feed, int64_t end_ns)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    struct host *host = host_use(NULL);
    if (source)
        source->class->stop(source, end_ns);
    host_use(host);
}

static bool misses_a_cpu(struct feed *feed)
{
    const struct captured_feed *self = (struct captured_feed *)feed;
    struct host *host = host_use(NULL);
    GString *live = self->source
                        ? g_string_new(self->source->class->misses_a_cpu(self->source) ? "1" : "")
                        : NULL;
    host_use(host);
    g_autoptr(GString) answer = exchange(self, "feed misses a CPU", live);
    return answer && answer->len > 0;
}

static void learn_stack_end(struct feed *feed, pid_t tid, uint64_t entry_sp)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source)
        source->class->learn_stack_end(source, tid, entry_sp);
}

static void feed_free(struct feed *feed)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source)
        source->class->free(source);
    g_free(feed);
}

static bool offers(struct feed *feed, const struct hook *hook, GError **error)
{
    const struct captured_feed *self = (struct captured_feed *)feed;
    g_autoptr(GError) cause = NULL;
    bool live = self->source && feed_offers(self->source, hook, &cause);
    g_autofree char *question = g_strdup_printf("feed offers %d %s %s", hook->type,
                                                hook->object ?: "", hook->program ?: "");
    g_autoptr(GString) outcome =
        exchange(self, question, self->source ? host_spell_outcome(live, cause) : NULL);
    return host_parse_outcome(outcome, error);
}

static void tune(struct feed *feed, const char *object, const void *parameters, size_t size)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source)
        source->class->tune(source, object, parameters, size);
}

static GString *iterate(struct feed *feed, const char *object, const char *program)
{
    const struct captured_feed *self = (struct captured_feed *)feed;
    struct feed *source = self->source;
    g_autofree char *question = g_strconcat("iterate ", program, NULL);
    return exchange(self, question,
                    source ? source->class->iterate(source, object, program) : NULL);
}

static void follow(struct feed *feed, pid_t pid)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    struct host *host = host_use(NULL);
    if (source)
        source->class->follow(source, pid);
    host_use(host);
}

static void describe_python(struct feed *feed, pid_t pid, const struct python_layout *layout)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    if (source)
        source->class->describe_python(source, pid, layout);
}

// These two are called only as parts of a question to the host, so never in a replay.
static int tally(struct feed *feed, const struct perf_event_attr *attr, GError **error)
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    return source->class->tally(source, attr, error);
}

static bool read_tallies(struct feed *feed, struct tally sums[TALLY_LIMIT])
{
    struct feed *source = ((struct captured_feed *)feed)->source;
    return source->class->read_tallies(source, sums);
}

#define EVERY_FEED                                                                                 \
    subscribe, enable, unsubscribe, take, stop, misses_a_cpu, learn_stack_end, feed_free

struct feed *captured_feed_new(struct feed *source, struct host *host, GError **error)
{
    static const struct feed_class plain = {EVERY_FEED},
                                   with_programs = {EVERY_FEED,   offers,         tune,
                                                    iterate,      follow,         tally,
                                                    read_tallies, describe_python};
    struct captured_feed self = {
        {.fd = source ? source->fd : -1, .hurry_fd = source ? source->hurry_fd : -1}, source, host};
    g_autoptr(GString) engine =
        exchange(&self, "engine", source ? g_string_new(source->engine) : NULL);
    if (!engine) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                    "the capture is damaged: it names no engine; capture another run");
        return NULL;
    }
    self.feed.engine = g_intern_string(engine->str);
    self.feed.class = g_str_equal(engine->str, "bpf") ? &with_programs : &plain;
    return g_memdup2(&self, sizeof self);
}
