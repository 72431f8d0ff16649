#include "profiler/events/bpf_feed.h"

#include "profiler/bpf/ids.h"
#include "profiler/events/bpf_tallies.h"
#include "profiler/events/bpf_target.h"
#include "profiler/events/bpf_uprobes.h"
#include "profiler/events/perf_events.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

struct bpf_feed {
    struct ring_feed rings;
    struct bpf_objects *objects;
    struct bpf_target *target;
    struct bpf_uprobes *uprobes;
    struct bpf_tallies *tallies;
};

struct bpf_events {
    struct perf_events events;
    struct loaded *loaded; // for HOOK_PROGRAM
    int output_fd;         // for that and HOOK_CPU_CLOCK, the map that holds its outputs; else 0
    struct uprobe_listener *uprobes; // for HOOK_UPROBES
};

static bool offers(struct feed *feed, const struct hook *hook, GError **error)
{
    struct bpf_feed *self = (struct bpf_feed *)feed;
    if (hook->type == HOOK_SWITCHES || hook->type == HOOK_SWITCH_OUT)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "the bpf engine does not record each switch");
    if (hook->type != HOOK_PROGRAM)
        return true;
    const struct loaded *loaded = bpf_objects_get(self->objects, hook->object, error);
    return loaded && (!hook->program || loaded_program_fd(loaded, hook->program, error) >= 0);
}

static bool set_filter(int fd, G_GNUC_UNUSED int cpu, void *target)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_target_filter_fd(target)) == 0;
}

static bool set_clock_filter(int fd, G_GNUC_UNUSED int cpu, void *target)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_target_clock_fd(target)) == 0;
}

static bool set_output(int fd, int cpu, void *output_fd)
{
    return bpf_map_update_elem(*(int *)output_fd, &cpu, &fd, BPF_ANY) == 0;
}

static void clear_output(const struct bpf_feed *self, int output_fd)
{
    const GArray *cpus = drain_cpus(self->rings.drain);
    for (guint i = 0; i < cpus->len; i++)
        bpf_map_delete_elem(output_fd, &g_array_index(cpus, int, i));
}

static bool open_output(struct bpf_feed *self, const struct feed_request *request,
                        struct bpf_events *to, GError **error)
{
    if (!(to->loaded = bpf_objects_get(self->objects, request->hook.object, error)))
        return false;
    to->output_fd = loaded_map_fd(to->loaded, request->hook.output);
    g_assert(to->output_fd >= 0);
    if (!perf_events_open(&to->events, self->rings.drain, request,
                          &(struct perf_setup){set_output, &to->output_fd}, error)) {
        clear_output(self, to->output_fd);
        return false;
    }
    loaded_hold(to->loaded);
    return true;
}

// A clock's samples come from its own events, or with Python frames from its program's outputs.
static bool open_clock(struct bpf_feed *self, const struct feed_request *request,
                       struct bpf_events *to, GError **error)
{
    struct feed_request request_for_outputs = *request;
    request_for_outputs.hook = (struct hook){HOOK_PROGRAM};
    struct perf_events outputs;
    to->output_fd = bpf_target_clock_outputs_fd(self->target);
    if (!perf_events_open(&outputs, self->rings.drain, &request_for_outputs,
                          &(struct perf_setup){set_output, &to->output_fd}, error))
        return false;
    g_autoptr(GArray) ids = outputs.subscription.ids;
    g_autoptr(GArray) descriptors = outputs.descriptors;
    if (!perf_events_open(&to->events, self->rings.drain, request,
                          &(struct perf_setup){set_clock_filter, self->target}, error))
        return false;
    gsize count;
    g_autofree int *stolen = g_array_steal(descriptors, &count);
    g_array_append_vals(to->events.descriptors, stolen, count);
    g_array_append_vals(to->events.subscription.ids, ids->data, ids->len);
    return true;
}

static bool open_events(struct bpf_feed *self, const struct feed_request *request,
                        struct bpf_events *to, GError **error)
{
    struct drain *drain = self->rings.drain;
    struct feed_request machine = *request;
    machine.pids = NULL;
    machine.from_exec = false;
    switch (request->hook.type) {
    case HOOK_TASKS:
        if (!perf_events_open(&to->events, drain, &machine, NULL, error))
            return false;
        if (request->from_exec)
            bpf_target_await(self->target, g_array_index(request->pids, pid_t, 0));
        else
            bpf_target_add(self->target, request->pids);
        return true;
    case HOOK_CPU_CLOCK:
        return open_clock(self, &machine, to, error);
    case HOOK_COUNTER:
        return perf_events_open(&to->events, drain, &machine,
                                &(struct perf_setup){set_filter, self->target}, error);
    case HOOK_PROGRAM:
        return open_output(self, &machine, to, error);
    case HOOK_UPROBES:
        return (to->uprobes = bpf_uprobes_open(self->uprobes, &to->events, &machine, error));
    case HOOK_ANCHOR:
        return bpf_uprobes_anchor(self->uprobes, &to->events, &request->hook, error);
    default: // breakpoints, whose registers belong to a thread
        return perf_events_open(&to->events, drain, request, NULL, error);
    }
}

static struct subscription *subscribe(struct feed *feed, const struct feed_request *request,
                                      GError **error)
{
    struct bpf_events events = {0};
    if (!offers(feed, &request->hook, error) ||
        !open_events((struct bpf_feed *)feed, request, &events, error))
        return NULL;
    return g_memdup2(&events, sizeof events);
}

static void unsubscribe(struct feed *feed, struct subscription *subscription)
{
    struct bpf_events *events = (struct bpf_events *)subscription;
    if (events->output_fd)
        clear_output((struct bpf_feed *)feed, events->output_fd);
    if (events->loaded)
        loaded_release(events->loaded);
    if (events->uprobes)
        bpf_uprobes_close(((struct bpf_feed *)feed)->uprobes, events->uprobes);
    ring_feed_unsubscribe(feed, subscription);
}

struct sieve {
    struct bpf_target *target;
    const struct feed_reader *reader;
};

// Gives a program's event to the thread that it is about, and forgets the one that was running.
static bool take_subject(struct record *record)
{
    struct ids ids;
    if (record->hit.raw_bytes < sizeof ids)
        return false;
    memcpy(&ids, record->hit.raw, sizeof ids);
    record->pid = (pid_t)ids.pid;
    record->tid = record->hit.capture.tid = (pid_t)ids.tid;
    return true;
}

// They follow whatever else a program writes with a stack.
static void take_python_frames(enum stream stream, struct hit *hit)
{
    size_t start = stream == STREAM_SAMPLES ? 0 : UPROBE_WORD_LIMIT * sizeof(uint64_t);
    if (hit->raw_bytes < start + sizeof(struct python_head))
        return;
    hit->capture.interpreted = hit->raw + start;
    hit->capture.interpreted_bytes = hit->raw_bytes - start;
    hit->raw_bytes = start;
}

static void sift_record(void *data, enum stream stream, struct record *record)
{
    const struct sieve *sieve = data;
    if (stream == STREAM_TASKS && record->type != RECORD_KERNEL_CODE &&
        !bpf_target_admits(sieve->target, record))
        return;
    if (stream == STREAM_SWITCHES && record->type == RECORD_SAMPLE && !take_subject(record))
        return;
    if ((stream == STREAM_SAMPLES || stream == STREAM_SWITCH_STACKS) &&
        record->type == RECORD_SAMPLE)
        take_python_frames(stream, &record->hit);
    sieve->reader->record(sieve->reader->data, stream, record);
}

static void sift_gap(void *data, const struct gap *gap)
{
    const struct sieve *sieve = data;
    if (gap->stream == STREAM_TASKS)
        bpf_target_resume(sieve->target);
    sieve->reader->gap(sieve->reader->data, gap);
}

static int64_t take(struct feed *feed, const struct feed_reader *reader)
{
    struct bpf_feed *self = (struct bpf_feed *)feed;
    bpf_objects_rest(self->objects);
    struct sieve sieve = {self->target, reader};
    int64_t horizon_ns = ring_feed_take(
        feed, &(struct feed_reader){sift_record, sift_gap, &sieve, reader->deadline_ns});
    for (struct record exit; bpf_target_overdue(self->target, horizon_ns, &exit);)
        reader->record(reader->data, STREAM_TASKS, &exit);
    return horizon_ns;
}

static void tune(struct feed *feed, const char *object, const void *parameters, size_t size)
{
    bpf_objects_tune(((struct bpf_feed *)feed)->objects, object, parameters, size);
}

static GString *iterate(struct feed *feed, const char *object, const char *program)
{
    struct loaded *loaded = bpf_objects_get(((struct bpf_feed *)feed)->objects, object, NULL);
    return loaded ? loaded_iterate(loaded, program) : NULL;
}

static void follow(struct feed *feed, pid_t pid)
{
    struct bpf_feed *self = (struct bpf_feed *)feed;
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof pid), &pid, 1);
    bpf_target_add(self->target, pids);
    bpf_tallies_review(self->tallies);
}

static int tally(struct feed *feed, const struct perf_event_attr *attr, GError **error)
{
    return bpf_tallies_add(((struct bpf_feed *)feed)->tallies, attr, error);
}

static bool read_tallies(struct feed *feed, struct tally sums[TALLY_LIMIT])
{
    return bpf_tallies_read(((struct bpf_feed *)feed)->tallies, sums);
}

static void describe_python(struct feed *feed, pid_t pid, const struct python_layout *layout)
{
    bpf_target_describe_python(((struct bpf_feed *)feed)->target, pid, layout);
}

static void feed_free(struct feed *feed)
{
    struct bpf_feed *self = (struct bpf_feed *)feed;
    bpf_tallies_free(self->tallies);
    bpf_uprobes_free(self->uprobes);
    bpf_target_free(self->target);
    bpf_objects_free(self->objects);
    ring_feed_free(feed);
}

struct feed *bpf_feed_new(size_t sample_bytes, size_t rate_hz, GError **error)
{
    static const struct feed_class class = {.subscribe = subscribe,
                                            .enable = ring_feed_enable,
                                            .unsubscribe = unsubscribe,
                                            .take = take,
                                            .stop = ring_feed_stop,
                                            .misses_a_cpu = ring_feed_misses_a_cpu,
                                            .learn_stack_end = ring_feed_learn_stack_end,
                                            .free = feed_free,
                                            .offers = offers,
                                            .tune = tune,
                                            .iterate = iterate,
                                            .follow = follow,
                                            .tally = tally,
                                            .read_tallies = read_tallies,
                                            .describe_python = describe_python};
    struct bpf_feed *self = g_new(struct bpf_feed, 1);
    *self = (struct bpf_feed){.rings = {{&class, "bpf"}}, .objects = bpf_objects_new()};
    const struct drain_options options = {sample_bytes, rate_hz, .hears_all_tasks = true};
    if ((self->target = bpf_target_new(self->objects, error)) &&
        ring_feed_start(&self->rings, &options, error)) {
        self->uprobes = bpf_uprobes_new(self->objects, self->rings.drain);
        self->tallies = bpf_tallies_new(self->objects, drain_cpus(self->rings.drain));
        return &self->rings.feed;
    }
    feed_free(&self->rings.feed);
    return NULL;
}
