// GHC's eventlog (+RTS -l). Numbers are big-endian. A header gives the size of each type of event;
// the events follow in blocks, each from one capability, so only those of one are in time order.
//
// Every capability that takes part in a collection logs its start and end. The one that leads it
// also logs the request to stop, and its start is the moment when the others have stopped. Only the
// leader's times count: another may log its end as late as the next collection.
#include "profiler/import/notes.h"
#include "profiler/import/runs.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

enum {
    TYPE_GC_START = 9,
    TYPE_GC_END = 10,
    TYPE_REQUEST_SEQUENTIAL_GC = 11,
    TYPE_REQUEST_PARALLEL_GC = 12,
    TYPE_BLOCK = 18,
    TYPE_ARGUMENTS = 30,
    TYPE_PID = 32,
    TYPE_WALL_CLOCK = 43,
    TYPE_CAPABILITY_CREATE = 45,
    TYPE_CAPABILITY_DISABLE = 47,
    TYPE_CAPABILITY_ENABLE = 48,
    TYPE_GC_STATISTICS = 53,
    TYPE_GC_GLOBAL_SYNC = 54,
    TYPE_CONCURRENT_SYNC_BEGIN = 202,
    TYPE_CONCURRENT_SYNC_END = 203,
    TYPE_END_OF_DATA = 0xffff,
};
enum { SIZE_VARIABLE = 0xffff, SIZE_UNDECLARED = -1, NO_CAPABILITY = 0xffff };

struct capability {
    // Of its latest collection; NONE until seen.
    int64_t request_ns, start_ns, end_ns, generation;
    bool leads;
};

struct eventlog {
    struct job *job;
    struct run *run;
    int64_t offset; // in the file
    bool cut;
    int32_t sizes[TYPE_END_OF_DATA];
    GHashTable *capabilities; // number -> struct capability
    struct capability *current;
    int64_t enabled, collections, concurrent_sync_ns;
    // An old runtime marks no leader but by the request, and with one thread it makes none. These
    // spans are its collections unless a request comes, after which this is NULL.
    GArray *unrequested;
};

struct payload {
    const uint8_t *data;
    size_t size;
};

// The next `size` bytes, valid until the next call; NULL if the file ends first.
static const uint8_t *take(struct eventlog *log, size_t size)
{
    size_t have;
    const uint8_t *data = bytes_peek(log->job->bytes, size, &have);
    log->cut |= have < size;
    if (log->cut)
        return NULL;
    bytes_skip(log->job->bytes, size);
    log->offset += (int64_t)size;
    return data;
}

// 0 if the payload is too short to have it.
static uint64_t field(struct payload payload, size_t at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; payload.data && at + size <= payload.size && i < size; i++)
        value = value << 8 | payload.data[at + i];
    return value;
}

static uint64_t take_number(struct eventlog *log, size_t size)
{
    return field((struct payload){take(log, size), size}, 0, size);
}

static bool take_marker(struct eventlog *log, const char marker[static 4])
{
    size_t have;
    const uint8_t *data = bytes_peek(log->job->bytes, 4, &have);
    return have >= 4 && memcmp(data, marker, 4) == 0 && take(log, 4);
}

static bool skip_counted_bytes(struct eventlog *log)
{
    uint64_t size = take_number(log, 4);
    return size <= BYTES_PEEK_LIMIT && take(log, size);
}

static bool read_header(struct eventlog *log)
{
    memset(log->sizes, SIZE_UNDECLARED, sizeof log->sizes);
    if (!take_marker(log, "hdrb") || !take_marker(log, "hetb"))
        return false;
    while (take_marker(log, "etb")) {
        uint64_t type = take_number(log, 2), size = take_number(log, 2);
        // A description, and room for extensions.
        for (int i = 0; i < 2; i++)
            if (!skip_counted_bytes(log))
                return false;
        if (type == TYPE_END_OF_DATA || !take_marker(log, "ete"))
            return false;
        log->sizes[type] = (int32_t)size;
    }
    return take_marker(log, "hete") && take_marker(log, "hdre") && take_marker(log, "datb");
}

// Its statistics may follow a collection's end, so it is written when the next one begins.
static void settle(struct eventlog *log, struct capability *capability)
{
    bool marks_leaders = log->sizes[TYPE_GC_GLOBAL_SYNC] != SIZE_UNDECLARED;
    bool requested =
        capability->request_ns != NONE && capability->request_ns <= capability->start_ns;
    bool is_whole = capability->start_ns != NONE && capability->end_ns >= capability->start_ns;
    if (is_whole && (capability->leads || requested)) {
        char cause[32];
        g_snprintf(cause, sizeof cause, "generation %" PRId64, capability->generation);
        run_pause(log->run,
                  (struct span){requested ? capability->request_ns : capability->start_ns,
                                capability->end_ns},
                  requested ? capability->start_ns : NONE, 0,
                  capability->generation == NONE ? NULL : cause);
        log->collections++;
    } else if (is_whole && !marks_leaders && log->unrequested) {
        struct span span = {capability->start_ns, capability->end_ns};
        g_array_append_val(log->unrequested, span);
    }
    *capability = (struct capability){NONE, NONE, NONE, NONE};
}

static void choose_capability(struct eventlog *log, uint64_t number)
{
    log->current = g_hash_table_lookup(log->capabilities, GUINT_TO_POINTER(number));
    if (log->current)
        return;
    log->current = g_new(struct capability, 1);
    *log->current = (struct capability){NONE, NONE, NONE, NONE};
    g_hash_table_insert(log->capabilities, GUINT_TO_POINTER(number), log->current);
}

static void follow_collection(struct eventlog *log, uint64_t type, int64_t time_ns,
                              struct payload payload)
{
    struct capability *capability = log->current;
    bool requests = type == TYPE_REQUEST_SEQUENTIAL_GC || type == TYPE_REQUEST_PARALLEL_GC;
    if ((requests || type == TYPE_GC_START) && capability->start_ns != NONE)
        settle(log, capability);
    if (requests) {
        capability->request_ns = time_ns;
        g_clear_pointer(&log->unrequested, g_array_unref);
    }
    if (type == TYPE_GC_START)
        capability->start_ns = time_ns;
    if (type == TYPE_GC_END && capability->end_ns == NONE && capability->start_ns != NONE)
        capability->end_ns = time_ns;
    if (type == TYPE_GC_STATISTICS)
        capability->generation = (int64_t)field(payload, 4, 2);
    capability->leads |= type == TYPE_GC_STATISTICS || type == TYPE_GC_GLOBAL_SYNC;
}

// Most payloads begin with the four bytes of a capability set.
static void describe_process(struct eventlog *log, uint64_t type, int64_t time_ns,
                             struct payload payload)
{
    struct header *header = writer_header(log->job->writer);
    uint64_t seconds = field(payload, 4, 8);
    if (type == TYPE_PID && field(payload, 4, 4) <= INT32_MAX) {
        log->run->pid = (int64_t)field(payload, 4, 4);
    } else if (type == TYPE_ARGUMENTS && payload.size > 4 && !log->run->name) {
        g_autofree char *program = g_strndup((const char *)payload.data + 4, payload.size - 4);
        log->run->name = g_path_get_basename(program);
    } else if (type == TYPE_WALL_CLOCK && header->wall_ns == NONE &&
               seconds < WALL_LIMIT_NS / NS_PER_S) {
        header->clock_ns = time_ns;
        header->wall_ns = (int64_t)(seconds * NS_PER_S + field(payload, 12, 4));
    } else if (type == TYPE_CAPABILITY_CREATE || type == TYPE_CAPABILITY_ENABLE ||
               type == TYPE_CAPABILITY_DISABLE) {
        log->enabled += type == TYPE_CAPABILITY_DISABLE ? -1 : 1;
        run_processors(log->run, PROCESSORS_RUNTIME, time_ns, log->enabled);
    }
}

static void read_event(struct eventlog *log, uint64_t type, int64_t time_ns, struct payload payload)
{
    span_include(&log->run->seen, time_ns);
    log->job->records++;
    if (type == TYPE_BLOCK) {
        choose_capability(log, field(payload, 12, 2));
    } else if (type == TYPE_CONCURRENT_SYNC_BEGIN) {
        log->concurrent_sync_ns = time_ns;
    } else if (type == TYPE_CONCURRENT_SYNC_END) {
        if (log->concurrent_sync_ns != NONE && log->concurrent_sync_ns <= time_ns)
            run_pause(log->run, (struct span){log->concurrent_sync_ns, time_ns}, NONE, 0,
                      "end of concurrent marking");
        log->concurrent_sync_ns = NONE;
    } else {
        follow_collection(log, type, time_ns, payload);
        describe_process(log, type, time_ns, payload);
    }
}

// Whether a type, or the end of the file, follows a payload of that size. If not, the event itself
// may be half of one thing and half of another, as where a cut eventlog and a whole one were
// joined.
static bool is_followed_well(struct eventlog *log, size_t size)
{
    size_t have;
    const uint8_t *data = bytes_peek(log->job->bytes, size + 2, &have);
    uint64_t type = field((struct payload){data, have}, size, 2);
    return have < size + 2 || type == TYPE_END_OF_DATA || log->sizes[type] != SIZE_UNDECLARED;
}

// Returns whether the events end as they should.
static bool read_events(struct eventlog *log)
{
    while (job_commit(log->job)) {
        uint64_t type = take_number(log, 2);
        if (type == TYPE_END_OF_DATA)
            return true;
        uint64_t time_ns = take_number(log, 8);
        if (log->sizes[type] == SIZE_UNDECLARED || time_ns >= SCAN_LIMIT_NS)
            return false;
        size_t size =
            log->sizes[type] == SIZE_VARIABLE ? take_number(log, 2) : (size_t)log->sizes[type];
        struct payload payload = {is_followed_well(log, size) ? take(log, size) : NULL, size};
        if (!payload.data)
            return false;
        read_event(log, type, (int64_t)time_ns, payload);
    }
    return false;
}

static void end_run(struct eventlog *log, bool whole)
{
    g_autoptr(GList) capabilities = g_hash_table_get_values(log->capabilities);
    for (const GList *capability = capabilities; capability; capability = capability->next)
        settle(log, capability->data);
    g_autoptr(GArray) unrequested = g_steal_pointer(&log->unrequested);
    for (guint i = 0; unrequested && i < unrequested->len && job_commit(log->job); i++) {
        run_pause(log->run, g_array_index(unrequested, struct span, i), NONE, 0, NULL);
        log->collections++;
    }
    // Each capability writes its events when its buffer fills, so a cut loses those of any time.
    if (log->collections == 0 || (!whole && log->enabled != 1))
        log->run->evidence = EVIDENCE_LOWER_BOUND;
    if (log->job->failure || log->job->records == 0)
        return;
    if (!whole)
        job_note(log->job, log->cut ? &note_eventlog_cut_short : &note_eventlog_damaged, NULL,
                 NOTE_NUMBER("byte", log->offset));
    if (log->collections == 0)
        writer_add_note(log->job->writer, &note_eventlog_no_collections, log->run->process_id, NONE,
                        NULL);
}

static bool read_run(struct eventlog *log, struct run *run)
{
    g_autoptr(GHashTable) capabilities = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    log->run = run;
    log->capabilities = capabilities;
    log->enabled = log->collections = 0;
    log->concurrent_sync_ns = NONE;
    log->unrequested = g_array_new(false, false, sizeof(struct span));
    choose_capability(log, NO_CAPABILITY);
    bool whole = read_events(log);
    end_run(log, whole);
    return whole;
}

static bool begin_file(struct eventlog *log)
{
    log->offset = 0;
    log->cut = false;
    if (!read_header(log))
        job_fail(log->job, "it does not begin with the whole header of an eventlog; copy it again");
    return !log->job->failure;
}

// Reads the header of another eventlog: in this file if the last one was `whole`, or in the next.
static bool find_next(struct eventlog *log, bool whole)
{
    size_t left;
    int64_t offset = log->offset;
    bytes_peek(log->job->bytes, 1, &left);
    if (whole && left && read_header(log))
        return true;
    if (whole && left)
        job_note(log->job, &note_eventlog_trailing, NULL, NOTE_NUMBER("byte", offset));
    return job_next_file(log->job) && begin_file(log);
}

static void read_eventlog(struct job *job)
{
    g_autofree struct eventlog *log = g_new0(struct eventlog, 1);
    log->job = job;
    if (!begin_file(log))
        return;
    static const struct run_class class = {"ghc"};
    struct runs *runs = runs_new(job, &class);
    for (struct run *run = runs_find(runs, NULL); find_next(log, read_run(log, run));)
        run = runs_restart(runs, NULL);
    runs_end(runs);
}

const struct format ghc_eventlog_format = {
    .name = "ghc-eventlog", .read = read_eventlog, .magic = "hdrb", .magic_bytes = 4};
