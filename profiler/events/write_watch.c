#include "profiler/events/write_watch.h"

#include "profiler/events/perf.h"
#include "profiler/events/perf_record.h"
#include "profiler/events/ring.h"
#include "profiler/host/host.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#define STACK_BYTES 4096 // the frames that matter are those next to the lock's
#define RING_BYTES 32768
// As measured in a virtual machine: the trap, and the interrupts that set and clear a breakpoint.
#define HIT_COST_NS (7 * NS_PER_US)
#define THREAD_COST_NS (20 * NS_PER_US)

struct write_watch {
    GPtrArray *rings; // empty where a host stands in
    uint64_t word;
    int64_t threads, hits;
};

// NULL, with no error, for a thread that has exited.
static struct ring *watch_thread(const struct perf_event_attr *attr, pid_t tid, GError **error)
{
    int fd = perf_open(attr, tid, -1);
    if (fd < 0) {
        if (errno != ESRCH)
            perf_fail(errno, error);
        return NULL;
    }
    struct ring *ring = ring_adopt(fd, RING_BYTES, error);
    if (ring && ioctl(fd, PERF_EVENT_IOC_REFRESH, WRITE_WATCH_HITS) != 0) {
        perf_fail(errno, error);
        g_clear_pointer(&ring, ring_free);
    }
    return ring;
}

static bool watch_threads(GPtrArray *rings, const GArray *tids, uint64_t word, unsigned bytes,
                          GError **error)
{
    // Not inherited, since the kernel limits the hits only of an event that is not.
    const struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = word,
                                         .bp_len = bytes,
                                         .sample_period = 1,
                                         .sample_type = LAYOUT_FULL,
                                         .sample_regs_user = arch.perf_mask,
                                         .sample_stack_user = STACK_BYTES,
                                         .sample_id_all = 1,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .exclude_callchain_kernel = 1,
                                         .exclude_callchain_user = 1};

    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < tids->len; i++) {
        struct ring *ring =
            watch_thread(&attr, g_array_index(tids, pid_t, i), failure ? NULL : &failure);
        if (ring)
            g_ptr_array_add(rings, ring);
    }
    if (rings->len > 0 || !failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

struct write_watch *write_watch_open(const GArray *tids, uint64_t word, unsigned bytes,
                                     GError **error)
{
    g_autoptr(GPtrArray) rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
    if (!HOST_TRY(error, watch_threads(rings, tids, word, bytes, error), "watch %" PRIx64, word))
        return NULL;
    int64_t threads = HOST_NUMBER(rings->len, tids->len, "watchers of %" PRIx64, word);
    struct write_watch watch = {g_steal_pointer(&rings), word, threads};
    return g_memdup2(&watch, sizeof watch);
}

void write_watch_free(struct write_watch *watch)
{
    if (!watch)
        return;
    g_ptr_array_unref(watch->rings);
    g_free(watch);
}

static void take(const void *bytes, size_t size, void *writes)
{
    struct record record;
    if (record_decode(bytes, size, LAYOUT_FULL, &record) && record.type == RECORD_SAMPLE)
        record_pack(&record, writes);
}

static GString *take_all(const struct write_watch *watch)
{
    GString *writes = g_string_new(NULL);
    for (guint i = 0; i < watch->rings->len; i++)
        ring_drain(watch->rings->pdata[i], take, writes);
    return writes;
}

bool write_watch_read(struct write_watch *watch,
                      void (*wrote)(const struct capture *capture, void *data), void *data)
{
    g_autoptr(GString) writes = HOST_TEXT(take_all(watch), "writes to %" PRIx64, watch->word);
    struct record record;
    for (size_t at = 0;
         writes && record_unpack(writes, &at, &record) && record.type == RECORD_SAMPLE;
         watch->hits++)
        wrote(&record.hit.capture, data);
    return watch->hits < watch->threads * WRITE_WATCH_HITS;
}

int64_t write_watch_cost_ns(const struct write_watch *watch)
{
    return watch->hits * HIT_COST_NS + watch->threads * THREAD_COST_NS;
}
