// .NET's event stream: read in pieces of any size, paired into suspensions, and safe when damaged.
#include "profiler/runtimes/dotnet/suspensions.h"

struct written {
    enum suspension_event id;
    uint8_t tid, skipped; // events of the thread that were dropped before it
    uint32_t payload[3];
};

// A nanosecond apart. The second suspension is asked for during the first, and the third loses
// events.
static const struct written events[] = {
    {SUSPEND_BEGIN, 7, 0, {1}},  {SUSPEND_BEGIN, 8, 0, {6}}, {SUSPEND_END, 7},
    {GC_START, 7, 0, {1, 2, 1}}, {RESTART_BEGIN, 7},         {SUSPEND_END, 8},
    {RESTART_BEGIN, 9},          {SUSPEND_BEGIN, 7, 0, {1}}, {SUSPEND_END, 7},
    {RESTART_BEGIN, 7, 5},
};
#define FOUND "7: 1 3 5 generation 2 (induced); 8: 2 6 7 background GC; dropped 5; "

static void put(GString *bytes, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        g_string_append_c(bytes, (char)(i < sizeof number ? number >> 8 * i : 0));
}

static void put_object(GString *stream, const char *type, GString *body)
{
    put(stream, 0x010505, 3);
    put(stream, 0, 8);
    put(stream, strlen(type), 4);
    g_string_append_printf(stream, "%s\x06", type);
    if (!g_str_equal(type, "Trace")) {
        put(stream, body->len, 4);
        put(stream, 0, -stream->len % 4);
    }
    g_string_append_len(stream, body->str, (gssize)body->len);
    put(stream, 6, 1);
    g_string_truncate(body, 0);
}

static GString *make_stream(void)
{
    static const char magic[] = "Nettrace\x14\0\0\0!FastSerialization.1";
    static const char provider[] = "Microsoft-Windows-DotNETRuntime";
    GString *stream = g_string_new_len(magic, sizeof magic - 1);
    g_autoptr(GString) body = g_string_new(NULL);
    put(body, 0, 24);
    put(body, 1000000000, 24); // ticks in a second
    put_object(stream, "Trace", body);

    put(body, 0x00010004, 4); // a block's header: its size, and that events' headers are compressed
    for (int id = GC_START; id <= SUSPEND_BEGIN; id++) {
        put(body, 0x80, 2); // only a size follows the time
        put(body, 8 + 2 * sizeof provider, 1);
        put(body, id, 4);
        for (size_t i = 0; i < sizeof provider; i++)
            put(body, provider[i], 2);
        put(body, id, 4);
    }
    put_object(stream, "MetadataBlock", body);

    uint8_t sequences[16] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        const struct written *event = &events[i];
        // The flags, metadata id, sequence number, writer, processor, thread, time and size.
        const uint8_t header[] = {0x87,
                                  event->id,
                                  sequences[event->tid] + event->skipped,
                                  event->tid,
                                  0,
                                  event->tid,
                                  i + 1,
                                  sizeof event->payload};
        sequences[event->tid]++;
        put(body, 0x00010004, 4);
        g_string_append_len(body, (const char *)header, sizeof header);
        g_string_append_len(body, (const char *)event->payload, sizeof event->payload);
        put_object(stream, "EventBlock", body);
    }
    put(stream, 1, 1);
    return stream;
}

struct listener {
    struct suspensions suspensions;
    GString *found;
};

static void on_event(void *data, const struct nettrace_event *event)
{
    struct listener *listener = data;
    struct suspension ended;
    if (event->dropped)
        g_string_append_printf(listener->found, "dropped %u; ", event->dropped);
    if (suspensions_take(&listener->suspensions, event, &ended))
        g_string_append_printf(listener->found, "%d: %d %d %d %s; ", (int)ended.tid,
                               (int)ended.start_ns, (int)ended.sync_end_ns, (int)ended.end_ns,
                               ended.cause);
}

// What was found, or NULL unless the stream ended in good order.
static char *read_stream(const GString *stream, size_t piece)
{
    struct listener listener = {.found = g_string_new(NULL)};
    struct nettrace *nettrace = nettrace_new(on_event, &listener);
    for (size_t at = 0; at < stream->len; at += piece)
        if (!nettrace_feed(nettrace, (const uint8_t *)stream->str + at,
                           MIN(piece, stream->len - at), NULL))
            break;
    nettrace_flush(nettrace);
    bool is_complete = nettrace_is_complete(nettrace);
    nettrace_free(nettrace);
    return g_string_free(listener.found, !is_complete);
}

static void test_pieces(void)
{
    g_autoptr(GString) stream = make_stream();
    for (size_t piece = 1; piece <= stream->len; piece++) {
        g_autofree char *found = read_stream(stream, piece);
        g_assert_cmpstr(found, ==, FOUND);
    }
}

// The sanitizers judge most of this.
static void test_damage(void)
{
    g_autoptr(GString) stream = make_stream();
    for (size_t at = 0; at < stream->len; at++) {
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)stream->str)[at] ^= 1 << bit;
            g_autofree char *found = read_stream(stream, 100);
            ((uint8_t *)stream->str)[at] ^= 1 << bit;
            g_assert_true(!found || at >= strlen("Nettrace"));
        }
    }
    while (stream->len > 0)
        g_assert_null(read_stream(g_string_truncate(stream, stream->len - 1), 100));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/nettrace/pieces", test_pieces);
    g_test_add_func("/nettrace/damage", test_damage);
    return g_test_run();
}
