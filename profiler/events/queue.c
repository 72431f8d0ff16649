#include "profiler/events/queue.h"

#include "profiler/host/clock.h"

#define CLOCK_STRIDE 64 // records taken for each look at the clock
#define CHUNK_BYTES (256 << 10)
#define SPARE_CHUNKS 16        // kept for reuse; more are freed
#define RECORD_TYPE_GAP 0xffff // in a header of our own, before a struct gap

// The putter fills a chunk from the front, and the taker reads the part that was published.
struct chunk {
    size_t used_bytes;
    int references; // an entry each, and one for the putter while it is the current chunk
    _Alignas(8) uint8_t bytes[CHUNK_BYTES];
};

struct entry {
    int64_t time_ns; // first, for time_compare
    struct chunk *chunk;
    uint32_t offset;
    enum stream stream;
};

struct queue {
    int chunk_limit;

    struct chunk *current; // the putter's
    GArray *put;

    GMutex lock; // for these
    GArray *published;
    int64_t horizon_ns;
    GPtrArray *spare;
    int chunks_in_use;

    GArray *waiting; // the taker's
};

struct queue *queue_new(size_t limit_bytes)
{
    struct queue *queue = g_new0(struct queue, 1);
    queue->chunk_limit = (int)(limit_bytes / CHUNK_BYTES);
    queue->put = g_array_new(false, false, sizeof(struct entry));
    queue->published = g_array_new(false, false, sizeof(struct entry));
    queue->waiting = g_array_new(false, false, sizeof(struct entry));
    queue->spare = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&queue->lock);
    return queue;
}

static void release(struct queue *queue, struct chunk *chunk)
{
    if (!chunk || !g_atomic_int_dec_and_test(&chunk->references))
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->lock);
    queue->chunks_in_use--;
    if (queue->spare->len < SPARE_CHUNKS)
        g_ptr_array_add(queue->spare, chunk);
    else
        g_free(chunk);
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    GArray *lists[] = {queue->put, queue->published, queue->waiting};
    for (size_t n = 0; n < G_N_ELEMENTS(lists); n++) {
        for (guint i = 0; i < lists[n]->len; i++)
            release(queue, g_array_index(lists[n], struct entry, i).chunk);
        g_array_unref(lists[n]);
    }
    release(queue, queue->current);
    g_ptr_array_unref(queue->spare);
    g_mutex_clear(&queue->lock);
    g_free(queue);
}

static struct chunk *acquire(struct queue *queue, int limit)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->lock);
    if (queue->chunks_in_use >= limit)
        return NULL;
    queue->chunks_in_use++;
    struct chunk *chunk = queue->spare->len
                              ? g_ptr_array_steal_index(queue->spare, queue->spare->len - 1)
                              : g_new(struct chunk, 1);
    chunk->used_bytes = 0;
    chunk->references = 1;
    return chunk;
}

// Adds an entry with room for `size` bytes, or returns NULL. The caller adds to `used_bytes`.
static void *reserve(struct queue *queue, enum stream stream, int64_t time_ns, size_t size,
                     int chunk_limit)
{
    if (!queue->current || queue->current->used_bytes + size > CHUNK_BYTES) {
        struct chunk *next = acquire(queue, chunk_limit);
        if (!next)
            return NULL;
        release(queue, queue->current);
        queue->current = next;
    }
    struct chunk *chunk = queue->current;
    g_atomic_int_inc(&chunk->references);
    struct entry entry = {time_ns, chunk, (uint32_t)chunk->used_bytes, stream};
    g_array_append_val(queue->put, entry);
    return chunk->bytes + chunk->used_bytes;
}

bool queue_put(struct queue *queue, enum stream stream, const void *bytes,
               const struct record *record)
{
    static const int eighths[STREAM_COUNT] = {[STREAM_TASKS] = 8,
                                              [STREAM_SWITCHES] = 7,
                                              [STREAM_PROBES] = 7,
                                              [STREAM_SAMPLES] = 6,
                                              [STREAM_SWITCH_STACKS] = 4};
    int limit = queue->chunk_limit * eighths[stream] / 8;
    if (g_atomic_int_get(&queue->chunks_in_use) > limit)
        return false;
    size_t size = ((const struct perf_event_header *)bytes)->size;
    void *room = reserve(queue, stream, record->time_ns, size, limit);
    if (room)
        queue->current->used_bytes += record_copy(room, bytes, record);
    return room != NULL;
}

void queue_put_gap(struct queue *queue, const struct gap *gap)
{
    // Gaps are few and small, and word of a loss must not be lost.
    struct perf_event_header header = {RECORD_TYPE_GAP, 0, sizeof header + sizeof *gap};
    uint8_t *room = reserve(queue, gap->stream, gap->span.start_ns, header.size, G_MAXINT);
    memcpy(room, &header, sizeof header);
    memcpy(room + sizeof header, gap, sizeof *gap);
    queue->current->used_bytes += header.size;
}

static void move_entries(GArray *to, GArray *from)
{
    g_array_append_vals(to, from->data, from->len);
    g_array_set_size(from, 0);
}

void queue_publish(struct queue *queue, int64_t horizon_ns)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->lock);
    move_entries(queue->published, queue->put);
    queue->horizon_ns = horizon_ns;
}

int64_t queue_take(struct queue *queue, const struct feed_reader *reader)
{
    g_mutex_lock(&queue->lock);
    move_entries(queue->waiting, queue->published);
    int64_t horizon_ns = queue->horizon_ns;
    g_mutex_unlock(&queue->lock);

    g_array_sort(queue->waiting, time_compare); // stable, so ties keep their ring's order
    guint done = 0;
    for (; done < queue->waiting->len; done++) {
        const struct entry *entry = &g_array_index(queue->waiting, struct entry, done);
        if (reader->deadline_ns && done % CLOCK_STRIDE == CLOCK_STRIDE - 1 &&
            clock_now_ns() > reader->deadline_ns)
            horizon_ns = MIN(horizon_ns, entry[-1].time_ns + 1);
        if (entry->time_ns >= horizon_ns)
            break;
        const struct perf_event_header *header = (void *)(entry->chunk->bytes + entry->offset);
        struct record record;
        if (header->type == RECORD_TYPE_GAP)
            reader->gap(reader->data, (const struct gap *)(header + 1));
        else if (record_decode(header, header->size, stream_layout(entry->stream), &record))
            reader->record(reader->data, entry->stream, &record);
        release(queue, entry->chunk);
    }
    g_array_remove_range(queue->waiting, 0, done);
    return horizon_ns;
}
