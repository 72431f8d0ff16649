#include "profiler/events/ring.h"

#include "profiler/events/perf.h"
#include "profiler/events/perf_record.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct ring {
    int fd;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t bytes, mapped_bytes;
    size_t largest_record_bytes;
    uint8_t *joined; // for a record that wraps around the end
};

struct ring *ring_open(int cpu, size_t bytes, size_t wake_bytes, GError **error)
{
    // The ring belongs to an idle event on our own thread. One on a thread of the target would
    // poll as hung up once that thread ended, while the others still wrote to it.
    const struct perf_event_attr owner = {.type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_DUMMY,
                                          .disabled = 1,
                                          .exclude_kernel = 1,
                                          .watermark = 1,
                                          .wakeup_watermark = (uint32_t)wake_bytes};
    int fd = perf_open(&owner, 0, cpu);
    if (fd < 0) {
        perf_fail(errno, error);
        return NULL;
    }
    return ring_adopt(fd, bytes, error);
}

struct ring *ring_adopt(int fd, size_t bytes, GError **error)
{
    size_t page_bytes = (size_t)getpagesize();
    void *memory = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_NO_MEMORY,
                    "cannot lock %zu KiB for a ring (%s); raise 'ulimit -l', end your other "
                    "recordings, or use sudo",
                    bytes / 1024, g_strerror(errno));
        close(fd);
        return NULL;
    }

    struct ring *ring = g_new(struct ring, 1);
    *ring = (struct ring){.fd = fd,
                          .control = memory,
                          .data = (const uint8_t *)memory + page_bytes,
                          .bytes = bytes,
                          .mapped_bytes = page_bytes + bytes,
                          .joined = g_malloc(RECORD_LIMIT_BYTES)};
    return ring;
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, ring->mapped_bytes);
    close(ring->fd);
    g_free(ring->joined);
    g_free(ring);
}

int ring_fd(const struct ring *ring)
{
    return ring->fd;
}

static uint64_t read_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool ring_drain(struct ring *ring, void (*take)(const void *record, size_t size, void *data),
                void *data)
{
    const uint64_t first = ring->control->data_tail;
    uint64_t head = read_head(ring), tail = first;
    // The kernel writes on while we read, and sees no new room until the end. Catching up with it
    // (which the ring's size bounds) is the only way to know whether it ran out.
    for (; tail < head; head = tail < head ? head : read_head(ring)) {
        size_t offset = tail & (ring->bytes - 1);
        const void *record = ring->data + offset;
        size_t size = ((const struct perf_event_header *)record)->size;
        if (size < sizeof(struct perf_event_header) || size > head - tail) {
            __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
            return true;
        }
        if (offset + size > ring->bytes) {
            size_t before_end = ring->bytes - offset;
            memcpy(ring->joined, record, before_end);
            memcpy(ring->joined + before_end, ring->data, size - before_end);
            record = ring->joined;
        }
        ring->largest_record_bytes = MAX(ring->largest_record_bytes, size);
        take(record, size, data);
        tail += size;
    }
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    return tail - first + ring->largest_record_bytes >= ring->bytes;
}

// Has the kernel write a record to the ring, by giving this thread its own name while on `cpu`.
// A CPU that we were kept away from is left alone.
static void provoke_record(const struct ring *ring, int cpu)
{
    const struct perf_event_attr naming = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1, .comm = 1};
    int fd = perf_open(&naming, 0, cpu);
    if (fd < 0)
        return;
    cpu_set_t usual, there;
    CPU_ZERO(&there);
    CPU_SET(cpu, &there);
    char name[16];
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 && prctl(PR_GET_NAME, name) == 0 &&
        sched_getaffinity(0, sizeof usual, &usual) == 0 && CPU_ISSET(cpu, &usual) &&
        sched_setaffinity(0, sizeof there, &there) == 0) {
        prctl(PR_SET_NAME, name);
        sched_setaffinity(0, sizeof usual, &usual);
    }
    close(fd);
}

static void add_lost(const void *record, size_t size, void *count)
{
    const struct {
        struct perf_event_header header;
        uint64_t id, lost;
    } *notice = record;
    if (size >= sizeof *notice && notice->header.type == PERF_RECORD_LOST)
        *(uint64_t *)count += notice->lost;
}

uint64_t ring_claim_lost(struct ring *ring, int cpu)
{
    uint64_t count = 0;
    provoke_record(ring, cpu);
    ring_drain(ring, add_lost, &count);
    return count;
}
