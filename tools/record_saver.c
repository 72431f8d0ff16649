#include "tools/record_saver.h"

#include "profiler/host/clock.h"
#include "tools/notes.h"
#include "tools/record_room.h"

// A slow disk is left to the service, and the file to its readers, for most of the time.
#define REST_PER_WAIT 3
#define REST_LIMIT_NS NS_PER_S
// Most of a commit's cost is the same whatever it holds. Only a monitor is waiting for it.
#define UNWATCHED_REST_NS (300 * NS_PER_MS)
#define READER_PATIENCE_NS (60 * NS_PER_S)
#define READER_GRACE_NS (3 * NS_PER_S)
#define DISK_GRACE_NS (15 * NS_PER_S)

// It belongs to the thread while that is busy.
struct commit {
    struct writer *writer;
    struct monitor *monitor; // NULL unless an update goes with it
    GError *failure;
    bool saved;
    struct writer_space space;
    int64_t waited_ns;
};

struct saver {
    struct background *background;
    struct commit commit;
    const char *path;
    bool under_way, published;
    int64_t saved_ns, rested_ns;

    struct room room;
    struct writer_space space;
    int64_t sealed_bytes;
};

struct saver *saver_new(const struct record_options *options, struct writer *writer, GError **error)
{
    struct writer_space space;
    if (!writer_measure(writer, &space, error))
        return NULL;
    struct room room = room_new(options->max_bytes, space);
    if (room_state(room, space, 0) == ROOM_DISK_LOW) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_RECORDING,
                    "cannot write %s: the disk is full; free some space, or write to another one",
                    options->output);
        return NULL;
    }
    writer_allow(writer, room_allowance(room, space, 0));
    struct background *background = background_new("commit", error);
    if (!background)
        return NULL;
    struct saver *saver = g_new(struct saver, 1);
    *saver = (struct saver){
        background, {writer, .space = space}, options->output, .room = room, .space = space};
    return saver;
}

void saver_free(struct saver *saver)
{
    if (!saver)
        return;
    g_assert(!saver->under_way);
    background_free(saver->background);
    g_free(saver);
}

static int64_t off_cpu_clock_ns(void)
{
    return clock_now_ns() - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

// Holding the file is a reader's right, so that is no failure.
static bool forgive_reader(GError **error)
{
    if (g_error_matches(*error, STALL_ERROR, STALL_ERROR_BUSY))
        g_clear_error(error);
    return !*error;
}

static void run_commit(void *data)
{
    struct commit *commit = data;
    int64_t start_ns = off_cpu_clock_ns();
    commit->saved = writer_save(commit->writer, &commit->failure);
    if (commit->saved && commit->monitor)
        monitor_expire(commit->monitor, &commit->failure);
    commit->waited_ns = off_cpu_clock_ns() - start_ns;
    if (forgive_reader(&commit->failure))
        writer_measure(commit->writer, &commit->space, &commit->failure);
}

static void begin(struct saver *saver, struct monitor *monitor, bool last)
{
    saver->commit.monitor = monitor && monitor_plan(monitor, last) ? monitor : NULL;
    saver->sealed_bytes = (int64_t)writer_seal(saver->commit.writer);
    saver->under_way = true;
    background_push(saver->background, run_commit, &saver->commit);
}

void saver_begin(struct saver *saver, struct monitor *monitor)
{
    int64_t due_ns = MAX(saver->rested_ns, monitor ? 0 : saver->saved_ns + UNWATCHED_REST_NS);
    if (!saver->under_way && clock_now_ns() >= due_ns)
        begin(saver, monitor, false);
}

int saver_fd(const struct saver *saver)
{
    return background_fd(saver->background);
}

bool saver_collect(struct saver *saver, GError **error)
{
    if (background_is_busy(saver->background) || !saver->under_way)
        return true;
    struct commit *commit = &saver->commit;
    saver->under_way = false;
    saver->published = writer_is_published(commit->writer);
    saver->saved_ns = clock_now_ns();
    saver->rested_ns = saver->saved_ns + MIN(REST_PER_WAIT * commit->waited_ns, REST_LIMIT_NS);
    saver->space = commit->space;
    if (commit->saved)
        saver->sealed_bytes = 0;
    if (forgive_reader(&commit->failure) && commit->saved && commit->monitor)
        monitor_update(commit->monitor, &commit->failure);
    if (forgive_reader(&commit->failure))
        return true;
    g_propagate_error(error, g_steal_pointer(&commit->failure));
    return false;
}

bool saver_is_busy(const struct saver *saver)
{
    return saver->under_way;
}

bool saver_has_published(const struct saver *saver)
{
    return saver->published;
}

bool saver_has_room(struct saver *saver)
{
    struct writer *writer = saver->commit.writer;
    int64_t waiting_bytes = saver->sealed_bytes + (int64_t)writer_pending_bytes(writer);
    enum room_state state = room_state(saver->room, saver->space, waiting_bytes);
    if (!writer_allow(writer, room_allowance(saver->room, saver->space, waiting_bytes)))
        state = ROOM_AT_MAX_SIZE;
    if (state == ROOM_LEFT)
        return true;

    if (state == ROOM_AT_MAX_SIZE)
        writer_add_note(writer, &note_ended_at_max_size, 0, NONE, NULL,
                        NOTE_NUMBER("max_bytes", saver->room.max_bytes));
    else
        writer_add_note(writer, &note_ended_for_disk, 0, NONE, NULL,
                        NOTE_NUMBER("free_bytes", saver->space.free_bytes));
    return false;
}

static bool await_commit(struct saver *saver, struct target *target, GError **error)
{
    if (target_await(target, saver->background, INT64_MAX, DISK_GRACE_NS))
        return saver_collect(saver, error);
    return stall_fail(error, STALL_ERROR_RECORDING,
                      "cannot write the last rows of %s: its disk does not answer", saver->path);
}

bool saver_finish(struct saver *saver, struct monitor *monitor, struct target *target,
                  GError **error)
{
    if (!await_commit(saver, target, error))
        return false;
    int64_t start_ns = clock_now_ns();
    do {
        begin(saver, monitor, true);
        if (!await_commit(saver, target, error))
            return false;
    } while (!saver->commit.saved &&
             !target_is_out_of_time(target, start_ns, READER_PATIENCE_NS, READER_GRACE_NS));
    return saver->commit.saved ||
           stall_fail(error, STALL_ERROR_BUSY,
                      "cannot write the last rows of %s: another process keeps it locked",
                      saver->path);
}
