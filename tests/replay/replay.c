// replay SAMPLES COMMAND...: samples a command until it has that many stacks or the command ends.
// Then it unwinds each stack by the cached rules and by libunwind alone, and prints in one line of
// JSON how they agree and how long each takes. The command must not exec, or unload a library.
#include "profiler/events/perf.h"
#include "profiler/events/perf_record.h"
#include "profiler/events/ring.h"
#include "profiler/host/clock.h"
#include "profiler/stacks/unwind.h"
#include "profiler/stacks/unwind_dwarf.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PERIOD_NS 100000
#define STACK_BYTES 16384
#define RING_BYTES (4 << 20)
#define FRAME_LIMIT 1024
#define CACHE_PASSES 10 // one pass is too short to time

struct replay {
    pid_t pid;
    size_t wanted;
    struct space *space;
    GPtrArray *records; // the bytes that the captures point into
    GArray *captures;
};

struct tally {
    size_t frames, slow_frames, whole, disagreements, reference_short;
};

static void take(const void *bytes, size_t size, void *data)
{
    struct replay *replay = data;
    struct record record;
    if (!record_decode(bytes, size, LAYOUT_FULL, &record) || record.pid != replay->pid)
        return;
    if (record.type == RECORD_MAPPING)
        space_map(replay->space, &record.mapping);
    if (record.type != RECORD_SAMPLE || replay->captures->len == replay->wanted)
        return;
    void *copy = g_malloc(size);
    copy = g_realloc(copy, size = record_copy(copy, bytes, &record));
    g_ptr_array_add(replay->records, copy);
    if (record_decode(copy, size, LAYOUT_FULL, &record))
        g_array_append_val(replay->captures, record.hit.capture);
}

static bool open_events(pid_t pid, GPtrArray *rings, GArray *events, GError **error)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD_NS,
        .sample_type = LAYOUT_FULL,
        .sample_regs_user = arch.perf_mask,
        .sample_stack_user = STACK_BYTES,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .mmap = true,
        .mmap2 = true,
        .sample_id_all = true,
        .exclude_kernel = true,
        .exclude_callchain_kernel = true,
        .exclude_callchain_user = true,
    };
    g_autoptr(GArray) cpus = perf_online_cpus();
    for (guint i = 0; i < cpus->len; i++) {
        struct ring *ring = ring_open(g_array_index(cpus, int, i), RING_BYTES, RING_BYTES, error);
        if (!ring)
            return false;
        g_ptr_array_add(rings, ring);
        int fd = perf_open(&attr, pid, g_array_index(cpus, int, i));
        if (fd >= 0)
            g_array_append_val(events, fd);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd(ring)) != 0)
            return perf_fail(errno, error);
    }
    return true;
}

// The command waits, stopped, until its events are open.
static pid_t launch(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        raise(SIGSTOP);
        execvp(command[0], command);
        _exit(127);
    }
    if (pid > 0)
        waitpid(pid, NULL, WUNTRACED);
    return pid;
}

static bool gather(struct replay *replay, GError **error)
{
    g_autoptr(GPtrArray) rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
    g_autoptr(GArray) events = perf_descriptors_new();
    bool opened = open_events(replay->pid, rings, events, error), ended = false;
    if (opened)
        kill(replay->pid, SIGCONT);
    while (opened && !ended && replay->captures->len < replay->wanted) {
        g_usleep(2000);
        ended = waitpid(replay->pid, NULL, WNOHANG) != 0;
        for (guint i = 0; i < rings->len; i++)
            ring_drain(rings->pdata[i], take, replay);
    }
    if (!ended) {
        kill(replay->pid, SIGKILL);
        waitpid(replay->pid, NULL, 0);
    }
    return opened && (replay->captures->len > 0 ||
                      stall_fail(error, STALL_ERROR_FAILED, "the command gave no sample"));
}

static void print_disagreement(const struct unwinding *fast, const uint64_t *pcs, size_t count)
{
    fprintf(stderr, "cached rules against libunwind:\n");
    for (size_t i = 0; i < MAX(fast->count, count); i++) {
        const struct trace_frame *frame = i < fast->count ? &fast->frames[i] : NULL;
        const struct mapping *mapping = frame ? frame->mapping : NULL;
        fprintf(stderr, "  %12lx %12lx %s+0x%lx\n", frame ? frame->pc : 0, i < count ? pcs[i] : 0,
                mapping ? mapping->path : "", mapping ? frame->pc - mapping->bias : 0);
    }
}

static void compare(const struct unwinding *fast, const uint64_t *pcs, size_t count,
                    struct tally *tally)
{
    bool agree = count <= fast->count;
    for (size_t i = 0; agree && i < count; i++)
        agree = fast->frames[i].pc == pcs[i];
    if (!agree && tally->disagreements++ == 0)
        print_disagreement(fast, pcs, count);
    // libunwind stops at code with no .eh_frame, and where it needs a register that an epilogue has
    // popped, since that slot is not in the copy.
    tally->reference_short += agree && count < fast->count;
    tally->frames += fast->count;
    tally->slow_frames += fast->slow_frames;
    tally->whole += fast->mark == STACK_WHOLE;
}

static void report(const struct replay *replay)
{
    static struct trace_frame frames[FRAME_LIMIT];
    static uint64_t pcs[FRAME_LIMIT];
    const struct capture *captures = (const struct capture *)replay->captures->data;
    size_t count = replay->captures->len;
    struct unwind_dwarf *fallback = unwind_dwarf_new(false), *reference = unwind_dwarf_new(true);
    struct unwinding fast = {frames, FRAME_LIMIT};
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++) { // which also warms both caches
        unwind(fallback, replay->space, &captures[i], &fast);
        compare(&fast, pcs,
                unwind_dwarf_stack(reference, replay->space, &captures[i], pcs, FRAME_LIMIT),
                &tally);
    }

    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < count * CACHE_PASSES; i++)
        unwind(fallback, replay->space, &captures[i % count], &fast);
    int64_t middle_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < count; i++)
        unwind_dwarf_stack(reference, replay->space, &captures[i], pcs, FRAME_LIMIT);
    int64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    printf("{\"stacks\": %zu, \"whole\": %zu, \"frames\": %zu, \"slow_frames\": %zu, "
           "\"disagreements\": %zu, \"reference_short\": %zu, \"cache_ns\": %.0f, "
           "\"libunwind_ns\": %.0f}\n",
           count, tally.whole, tally.frames, tally.slow_frames, tally.disagreements,
           tally.reference_short, (double)(middle_ns - start_ns) / (double)(count * CACHE_PASSES),
           (double)(end_ns - middle_ns) / (double)count);
    unwind_dwarf_free(fallback);
    unwind_dwarf_free(reference);
}

int main(int argc, char **argv)
{
    guint64 wanted;
    if (argc < 3 || !g_ascii_string_to_unsigned(argv[1], 10, 1, 1000000, &wanted, NULL)) {
        fprintf(stderr, "usage: replay SAMPLES COMMAND...\n");
        return 2;
    }
    pid_t pid = launch(argv + 2);
    if (pid < 0) {
        perror("replay: fork");
        return 1;
    }
    struct stacks *stacks = stacks_new(NULL, NULL, CALL_GRAPH_DWARF); // nothing is named or written
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) captures = g_array_new(false, false, sizeof(struct capture));
    struct replay replay = {pid, wanted, space_new(stacks, pid, 1), records, captures};
    g_autoptr(GError) error = NULL;
    if (gather(&replay, &error))
        report(&replay);
    else
        fprintf(stderr, "replay: %s\n", error->message);
    space_free(replay.space);
    stacks_free(stacks);
    return error ? 1 : 0;
}
