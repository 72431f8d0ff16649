// The format is described in src/TraceEvent/EventPipe of the perfview repository.
#include "profiler/runtimes/dotnet/nettrace.h"

#include "schema/span.h"

#define MAGIC "Nettrace\x14\0\0\0!FastSerialization.1"
#define PROVIDER "Microsoft-Windows-DotNETRuntime"
#define BLOCK_LIMIT_BYTES (4 << 20)
#define TRACE_BYTES 48
#define TABLE_LIMIT 65536 // of event types, of threads, and of events held back

enum tag { TAG_NULL = 1, TAG_BEGIN = 5, TAG_END = 6 };
enum header_flag {
    HAS_METADATA_ID = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16,
    HAS_RELATED_ACTIVITY = 32,
    IS_SORTED = 64, // no later event is older
    HAS_SIZE = 128,
};

struct nettrace {
    void (*deliver)(void *data, const struct nettrace_event *event);
    void *data;
    GByteArray *unread;
    uint64_t offset; // of `unread` in the stream
    uint64_t ticks_per_s;
    int64_t start_ns;
    bool is_complete;
    GHashTable *event_ids; // by metadata id, for our provider
    GHashTable *threads;   // struct progress, by tid
    GArray *held;          // struct nettrace_event
};

struct progress {
    uint32_t sequence;
    int64_t time_ns;
};

// Reading past the end gives zeroes and sets `is_short`.
struct bytes {
    const uint8_t *at, *end;
    bool is_short;
};

// A field that an event's header leaves out is as in the one before.
struct event_header {
    uint32_t metadata_id, sequence, size;
    uint64_t writer_tid, tid, ticks;
    bool is_sorted;
};

static struct bytes take(struct bytes *bytes, size_t size)
{
    bytes->is_short |= size > (size_t)(bytes->end - bytes->at);
    const uint8_t *start = bytes->at;
    bytes->at = bytes->is_short ? bytes->end : start + size;
    return (struct bytes){start, bytes->at, bytes->is_short};
}

static uint64_t take_number(struct bytes *bytes, size_t size)
{
    struct bytes field = take(bytes, size);
    uint64_t number = 0;
    for (size_t i = 0; !field.is_short && i < size; i++)
        number |= (uint64_t)field.at[i] << 8 * i;
    return number;
}

static uint64_t take_varint(struct bytes *bytes)
{
    uint64_t number = 0, byte = 0x80;
    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        byte = take_number(bytes, 1);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

static bool equals(struct bytes bytes, const char *text, size_t size)
{
    return (size_t)(bytes.end - bytes.at) == size && memcmp(bytes.at, text, size) == 0;
}

// Far from any overflow, whatever the stream says.
static int64_t to_ns(const struct nettrace *nettrace, uint64_t ticks)
{
    unsigned __int128 time_ns = (unsigned __int128)ticks * NS_PER_S / nettrace->ticks_per_s;
    return (int64_t)MIN(time_ns, INT64_MAX / 4);
}

static void deliver_until(struct nettrace *nettrace, int64_t time_ns)
{
    GArray *held = nettrace->held;
    g_array_sort(held, time_compare);
    guint count = 0;
    while (count < held->len &&
           g_array_index(held, struct nettrace_event, count).time_ns <= time_ns)
        nettrace->deliver(nettrace->data, &g_array_index(held, struct nettrace_event, count++));
    if (count)
        g_array_remove_range(held, 0, count);
}

void nettrace_flush(struct nettrace *nettrace)
{
    deliver_until(nettrace, INT64_MAX);
}

// Each thread numbers its events, dropped ones too. `expected` of them are accounted for.
static void count_drops(struct nettrace *nettrace, uint64_t tid, uint32_t sequence,
                        uint32_t expected, struct nettrace_event *event)
{
    struct progress *progress = g_hash_table_lookup(nettrace->threads, GSIZE_TO_POINTER(tid));
    if (!progress) {
        progress = g_new(struct progress, 1);
        *progress = (struct progress){0, nettrace->start_ns};
        if (g_hash_table_size(nettrace->threads) == TABLE_LIMIT) {
            progress->sequence = sequence;
            g_hash_table_remove_all(nettrace->threads);
        }
        g_hash_table_insert(nettrace->threads, GSIZE_TO_POINTER(tid), progress);
    }
    // The number falls back when a tid is used again.
    int32_t missing = (int32_t)(sequence - progress->sequence - expected);
    event->dropped = MAX(missing, 0);
    event->dropped_since_ns = progress->time_ns;
    if (expected || missing > 0)
        *progress = (struct progress){sequence, event->time_ns};
}

static void read_header(struct bytes *block, struct event_header *header)
{
    unsigned flags = take_number(block, 1);
    if (flags & HAS_METADATA_ID)
        header->metadata_id = take_varint(block);
    if (flags & HAS_SEQUENCE) {
        header->sequence += take_varint(block);
        header->writer_tid = take_varint(block);
        take_varint(block); // the processor
    }
    header->sequence += header->metadata_id != 0;
    if (flags & HAS_THREAD)
        header->tid = take_varint(block);
    if (flags & HAS_STACK)
        take_varint(block);
    header->ticks += take_varint(block);
    take(block, (flags & HAS_ACTIVITY ? 16 : 0) + (flags & HAS_RELATED_ACTIVITY ? 16 : 0));
    header->is_sorted = flags & IS_SORTED;
    if (flags & HAS_SIZE)
        header->size = take_varint(block);
}

static void read_metadata(struct nettrace *nettrace, struct bytes payload)
{
    uint32_t metadata_id = take_number(&payload, 4);
    for (size_t i = 0; i < sizeof PROVIDER; i++)
        if (take_number(&payload, 2) != (uint8_t)PROVIDER[i])
            return;
    if (g_hash_table_size(nettrace->event_ids) < TABLE_LIMIT)
        g_hash_table_insert(nettrace->event_ids, GUINT_TO_POINTER(metadata_id),
                            GUINT_TO_POINTER(take_number(&payload, 4)));
}

static void read_event(struct nettrace *nettrace, const struct event_header *header,
                       struct bytes payload)
{
    void *id = g_hash_table_lookup(nettrace->event_ids, GUINT_TO_POINTER(header->metadata_id));
    struct nettrace_event event = {to_ns(nettrace, header->ticks), GPOINTER_TO_UINT(id),
                                   header->tid};
    for (size_t i = 0; i < G_N_ELEMENTS(event.payload); i++)
        event.payload[i] = take_number(&payload, 4);
    count_drops(nettrace, header->writer_tid, header->sequence, 1, &event);
    if (event.id || event.dropped)
        g_array_append_val(nettrace->held, event);
}

static bool read_events(struct nettrace *nettrace, struct bytes block, bool is_metadata)
{
    size_t header_bytes = take_number(&block, 2);
    bool is_compressed = take_number(&block, 2) & 1;
    if (header_bytes < 4 || !is_compressed)
        return false;
    take(&block, header_bytes - 4);
    struct event_header header = {0};
    int64_t sorted_ns = -1;
    while (block.at < block.end) {
        read_header(&block, &header);
        struct bytes payload = take(&block, header.size);
        if (block.is_short)
            return false;
        if (is_metadata) {
            read_metadata(nettrace, payload);
            continue;
        }
        read_event(nettrace, &header, payload);
        if (header.is_sorted)
            sorted_ns = to_ns(nettrace, header.ticks);
    }
    if (sorted_ns >= 0 || nettrace->held->len >= TABLE_LIMIT)
        deliver_until(nettrace, nettrace->held->len >= TABLE_LIMIT ? INT64_MAX : sorted_ns);
    return !block.is_short;
}

static bool read_sequence_point(struct nettrace *nettrace, struct bytes block)
{
    struct nettrace_event event = {.time_ns = to_ns(nettrace, take_number(&block, 8))};
    for (uint32_t count = take_number(&block, 4); count > 0; count--) {
        event.tid = take_number(&block, 8);
        uint32_t sequence = take_number(&block, 4);
        if (block.is_short)
            return false;
        count_drops(nettrace, event.tid, sequence, 0, &event);
        if (event.dropped)
            g_array_append_val(nettrace->held, event);
    }
    nettrace_flush(nettrace);
    return !block.is_short;
}

static bool read_body(struct nettrace *nettrace, struct bytes type, struct bytes body)
{
#define IS(name) equals(type, name, strlen(name))
    if (IS("Trace")) {
        take(&body, 16); // the date
        uint64_t start_ticks = take_number(&body, 8);
        nettrace->ticks_per_s = take_number(&body, 8);
        if (nettrace->ticks_per_s)
            nettrace->start_ns = to_ns(nettrace, start_ticks);
    }
    if (!nettrace->ticks_per_s)
        return false;
    if (IS("EventBlock") || IS("MetadataBlock"))
        return read_events(nettrace, body, IS("MetadataBlock"));
    return !IS("SPBlock") || read_sequence_point(nettrace, body);
#undef IS
}

// Reads one object. If it has not all arrived, this does nothing but leave `stream` short.
static bool read_object(struct nettrace *nettrace, struct bytes *stream, uint64_t offset)
{
    const uint8_t *start = stream->at;
    if (offset == 0)
        return equals(take(stream, sizeof MAGIC - 1), MAGIC, sizeof MAGIC - 1) || stream->is_short;
    unsigned tag = take_number(stream, 1);
    nettrace->is_complete = tag == TAG_NULL;
    if (nettrace->is_complete)
        return true;
    bool is_sound = tag == TAG_BEGIN && take_number(stream, 2) == (TAG_NULL << 8 | TAG_BEGIN);
    take(stream, 8); // its version, and the least that can read it
    size_t name_bytes = take_number(stream, 4);
    if (!is_sound || name_bytes > 64)
        return stream->is_short;
    struct bytes type = take(stream, name_bytes);
    is_sound = take_number(stream, 1) == TAG_END;

    size_t body_bytes = TRACE_BYTES;
    if (!equals(type, "Trace", strlen("Trace"))) {
        body_bytes = take_number(stream, 4);
        take(stream, -(offset + (stream->at - start)) % 4);
    }
    if (body_bytes > BLOCK_LIMIT_BYTES)
        return false;
    struct bytes body = take(stream, body_bytes);
    is_sound &= take_number(stream, 1) == TAG_END;
    return stream->is_short || (is_sound && read_body(nettrace, type, body));
}

bool nettrace_feed(struct nettrace *nettrace, const uint8_t *bytes, size_t size, GError **error)
{
    if (nettrace->is_complete || size == 0)
        return true;
    GByteArray *unread = g_byte_array_append(nettrace->unread, bytes, size);
    size_t used = 0;
    while (used < unread->len && !nettrace->is_complete) {
        struct bytes stream = {unread->data + used, unread->data + unread->len};
        if (!read_object(nettrace, &stream, nettrace->offset + used))
            return stall_fail(error, STALL_ERROR_INPUT,
                              "its event stream cannot be read from byte %" G_GUINT64_FORMAT " on",
                              nettrace->offset + used);
        if (stream.is_short)
            break;
        used = stream.at - unread->data;
    }
    g_byte_array_remove_range(unread, 0, used);
    nettrace->offset += used;
    return true;
}

struct nettrace *nettrace_new(void (*deliver)(void *data, const struct nettrace_event *event),
                              void *data)
{
    struct nettrace *nettrace = g_new(struct nettrace, 1);
    *nettrace = (struct nettrace){
        .deliver = deliver,
        .data = data,
        .unread = g_byte_array_new(),
        .event_ids = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .held = g_array_new(false, false, sizeof(struct nettrace_event)),
    };
    return nettrace;
}

void nettrace_free(struct nettrace *nettrace)
{
    if (!nettrace)
        return;
    g_byte_array_unref(nettrace->unread);
    g_hash_table_unref(nettrace->event_ids);
    g_hash_table_unref(nettrace->threads);
    g_array_unref(nettrace->held);
    g_free(nettrace);
}

int64_t nettrace_start_ns(const struct nettrace *nettrace)
{
    return nettrace->start_ns;
}

bool nettrace_is_complete(const struct nettrace *nettrace)
{
    return nettrace->is_complete;
}
