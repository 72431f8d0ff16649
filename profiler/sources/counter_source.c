// Counting events: cycles, instructions, memory traffic, and those that the user named with -e.
//
// Counts are stored raw, with their time enabled and running, and are scaled in analysis. One that
// opens but never counts is unavailable, not zero. Under the bpf engine each CPU has one event,
// which is read as the CPU passes to the target and from it. An event that some CPU lacks, and any
// past the 32nd, is counted on each thread instead.
#include "profiler/events/counts.h"
#include "profiler/events/event_name.h"
#include "profiler/events/memory_events.h"
#include "profiler/host/host.h"
#include "profiler/notes.h"
#include "profiler/session/session.h"
#include "profiler/sources/polling.h"

// About 300 samples a second for each 10 GB/s. A prime, so as not to keep step with a loop.
#define MISS_PERIOD 500009
#define MISS_SAMPLE_COST_NS (10 * NS_PER_US)

// One series: the sum of its own events' and its tallies' counts, and of their times.
struct counter {
    struct series series;
    GArray *events; // struct pmu_event
    struct counts *counts;
    uint32_t tallies;    // a bit for each of the feed's
    bool follows_target; // else it counts the whole machine
    bool in_user_only;
    int64_t opened_ns;
    double value; // at the last reading
};

struct counters {
    struct session *session;
    const char *sysfs;
    GPtrArray *asked; // char *: the names given with -e
    GPtrArray *all;   // struct counter
    GStringChunk *text;
    struct event miss;
    struct pmu_event miss_counter;
    int64_t due_ns;
    struct tally tallies[TALLY_LIMIT]; // at the last reading
    bool has_tallies;                  // that succeeded
};

static void counter_free(void *data)
{
    struct counter *counter = data;
    if (!counter)
        return;
    g_array_unref(counter->events);
    counts_free(counter->counts);
    g_free(counter);
}
typedef struct counter Counter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counter, counter_free)

static void counters_free(void *data)
{
    struct counters *self = data;
    g_ptr_array_unref(self->asked);
    g_ptr_array_unref(self->all);
    g_string_chunk_free(self->text);
    g_free(self);
}

static void *counters_open(struct session *session, GError **error)
{
    struct counters *self = g_new(struct counters, 1);
    *self =
        (struct counters){session, pmu_sysfs(), g_ptr_array_new_with_free_func(g_free),
                          g_ptr_array_new_with_free_func(counter_free), g_string_chunk_new(256)};
    for (char **list = session_options(session)->events; list && *list; list++)
        event_name_split(*list, self->asked);
    for (guint i = 0; i < self->asked->len; i++) {
        g_autoptr(GArray) events = event_name_encode(self->sysfs, self->asked->pdata[i], error);
        if (!events) {
            g_prefix_error(error, "-e: ");
            counters_free(self);
            return NULL;
        }
    }
    return self;
}

static bool count_target(struct session *session, struct counter *counter,
                         struct perf_event_attr attr, GError **error)
{
    attr.disabled = attr.enable_on_exec = session_awaits_exec(session);
    g_autoptr(GArray) pids = session_pids(session);
    return counts_add_threads(counter->counts, &attr, pids, error);
}

static bool open_event(struct session *session, const struct pmu_event *event,
                       struct counter *counter, GError **error)
{
    struct perf_event_attr attr = event->attr;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (event->cpu >= 0)
        return counts_add_cpu(counter->counts, &attr, event->cpu, error);
    // What not every CPU can count, as on a processor with two kinds of core, threads still may.
    int index = event->core_kinds ? -1 : session_tally(session, &attr, NULL);
    if (index >= 0) {
        counter->tallies |= 1U << index;
        counter->follows_target = true;
        return true;
    }
    g_autoptr(GError) refusal = NULL;
    bool counts = count_target(session, counter, attr, &refusal);
    if (g_error_matches(refusal, STALL_ERROR, STALL_ERROR_PERMISSION) && !attr.exclude_user) {
        attr.exclude_kernel = counter->in_user_only = true;
        // The kernel checks permission first, so only this try shows that a core has no such
        // counter. Other PMUs refuse exclude_kernel itself, and for them the first answer stands.
        if (event->is_of_core)
            g_clear_error(&refusal);
        counts = count_target(session, counter, attr, refusal ? NULL : &refusal);
    }
    if (!counts) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    counter->follows_target = true;
    return true;
}

static bool add_counter(struct counters *self, struct series series, GArray *events, GError **error)
{
    g_autoptr(Counter) counter = g_new(struct counter, 1);
    *counter =
        (struct counter){series, g_array_ref(events), counts_new(), .opened_ns = clock_now_ns()};
    counter->series.detail = g_string_chunk_insert(self->text, series.detail);
    for (guint i = 0; i < events->len; i++)
        if (!HOST_TRY(error,
                      open_event(self->session, &g_array_index(events, struct pmu_event, i),
                                 counter, error),
                      "count %s", series.detail))
            return false;
    counter->follows_target =
        HOST_NUMBER(counter->follows_target, true, "counter follows the target");
    counter->in_user_only =
        HOST_NUMBER(counter->in_user_only, false, "counter leaves out the kernel");
    if (counter->in_user_only)
        writer_add_note(session_writer(self->session), &note_kernel_not_counted, 0, NONE, NULL);
    g_ptr_array_add(self->all, g_steal_pointer(&counter));
    return true;
}

// `series` takes the scale and the unit of the event that its detail names.
static bool add_named(struct counters *self, struct series series, GError **error)
{
    g_autoptr(GArray) events = event_name_encode(self->sysfs, series.detail, error);
    if (!events)
        return false;
    const struct pmu_event *first = &g_array_index(events, struct pmu_event, 0);
    series.scale = first->scale;
    series.unit = *first->unit ? g_string_chunk_insert(self->text, first->unit) : "events";
    return add_counter(self, series, events, error);
}

static bool open_traffic(void *data, const GArray *counters, GError **error)
{
    struct counters *self = data;
    guint before = self->all->len;
    for (guint i = 0; i < counters->len; i++) {
        const struct traffic_counter *one = &g_array_index(counters, struct traffic_counter, i);
        struct series series = {
            .name = one->series, .detail = one->detail, .unit = "bytes", .scale = one->bytes};
        if (!add_counter(self, series, one->events, error)) {
            // A part of the traffic would pass for the whole.
            g_ptr_array_set_size(self->all, (int)before);
            return false;
        }
    }
    return true;
}

static void on_miss(void *data, struct live_thread *thread, const struct hit *hit)
{
    struct counters *self = data;
    session_sample(self->session, thread, &self->miss, (int64_t)hit->period, &hit->capture);
}

static void sample_misses(struct counters *self, const struct counter *counter)
{
    self->miss_counter = g_array_index(counter->events, struct pmu_event, 0);
    const struct listener_options options = {
        .name = "last-level cache misses",
        .hook = {HOOK_COUNTER, MISS_PERIOD, counter->in_user_only, .counter = &self->miss_counter},
        .stream = STREAM_SWITCH_STACKS,
        .tier = TIER_MISS_SAMPLES,
        .cost_ns = MISS_SAMPLE_COST_NS,
        .stacks = true,
        .hit = on_miss,
        .data = self};
    struct writer *writer = session_writer(self->session);
    g_autoptr(GError) error = NULL;
    // A hook is one event on every CPU.
    if (self->miss_counter.core_kinds)
        g_set_error(&error, STALL_ERROR, STALL_ERROR_UNSUPPORTED, "the cores are of several kinds");
    else if (session_listen(self->session, &options, &error))
        self->miss = (struct event){
            writer_event(writer, EVENT_MISS, counter->series.detail, "events"), EVENT_MISS};
    if (error)
        writer_add_note(writer, &note_memory_no_functions, 0, NONE, NULL,
                        NOTE_TEXT("reason", error->message));
}

// Most virtual machines have no such counter, and the analysis says so where it matters.
static void add_if_offered(struct counters *self, struct series series)
{
    g_autoptr(GError) error = NULL;
    if (add_named(self, series, &error) || error->code != STALL_ERROR_FAILED)
        return;
    g_prefix_error(&error, "cannot count %s: ", series.detail);
    writer_add_note(session_writer(self->session), &note_source_left_out, 0, NONE, series.detail,
                    NOTE_TEXT("reason", error->message));
}

static void note_choice(struct counters *self, const struct traffic_choice *choice,
                        const char *whose, const struct note_type *absence)
{
    struct writer *writer = session_writer(self->session);
    if (choice->trust == TRAFFIC_PARTIAL)
        writer_add_note(writer, &note_memory_no_prefetches, 0, NONE, NULL);
    // Where nothing at all counts, the analysis says so if it matters.
    if (!choice->reason || (choice->trust == TRAFFIC_ABSENT && pmu_core_kinds(self->sysfs) == 0))
        return;
    bool is_unproven = choice->trust == TRAFFIC_UNPROVEN;
    writer_add_note(writer,
                    choice->trust == TRAFFIC_ABSENT ? absence
                    : is_unproven                   ? &note_memory_unproven
                                                    : &note_memory_lesser_event,
                    0, NONE, is_unproven ? whose : NULL, NOTE_TEXT("reason", choice->reason),
                    NOTE_TEXT("remedy", choice->remedy));
}

static void add_traffic(struct counters *self)
{
    const struct traffic_opener opener = {open_traffic, self};
    guint first = self->all->len;
    g_auto(TrafficChoice) own = traffic_open_own(self->sysfs, &opener);
    if (own.trust != TRAFFIC_ABSENT)
        sample_misses(self, self->all->pdata[first]);
    note_choice(self, &own, "the program's", &note_memory_no_own_traffic);
    g_auto(TrafficChoice) machine = traffic_open_machine(self->sysfs, &opener);
    note_choice(self, &machine, "the machine's", &note_memory_no_controllers);
}

static bool counters_start(void *data, GError **error)
{
    struct counters *self = data;
    for (guint i = 0; i < self->asked->len; i++) {
        const char *name = self->asked->pdata[i];
        g_autoptr(GError) cause = NULL;
        if (!add_named(self, (struct series){.name = SERIES_EVENT, .detail = name}, &cause))
            return stall_fail(
                error, cause->code, "-e: cannot count '%s': %s%s", name, cause->message,
                cause->code == STALL_ERROR_UNSUPPORTED
                    ? "; most virtual machines have no hardware counters, so leave it out"
                    : "");
    }
    add_if_offered(self, (struct series){.name = SERIES_CYCLES, .detail = "cycles"});
    add_if_offered(self, (struct series){.name = SERIES_INSTRUCTIONS, .detail = "instructions"});
    add_traffic(self);
    return true;
}

static void add_tally(struct reading *sum, const struct tally *one)
{
    sum->value += (double)one->count;
    sum->enabled_ns += (int64_t)one->enabled_ns;
    sum->running_ns += (int64_t)one->running_ns;
}

static void read_tallies(struct counters *self)
{
    HOST_DO(self->has_tallies = session_read_tallies(self->session, self->tallies));
}

// Its value is negative if one cannot be read.
static struct reading add_up(const struct counters *self, const struct counter *counter)
{
    struct tally own;
    if ((counter->tallies && !self->has_tallies) || !counts_read(counter->counts, &own))
        return (struct reading){.value = -1};
    struct reading sum = {0};
    add_tally(&sum, &own);
    for (int i = 0; i < TALLY_LIMIT; i++)
        if (counter->tallies >> i & 1)
            add_tally(&sum, &self->tallies[i]);
    sum.enabled_ns = (int64_t)pmu_enabled_ns(counter->events, (uint64_t)sum.enabled_ns,
                                             (uint64_t)sum.running_ns);
    return sum;
}

// The reading is stamped now, or at `limit_ns` if that is earlier.
static void read_counter(struct counters *self, struct counter *counter, int64_t limit_ns)
{
    struct writer *writer = session_writer(self->session);
    if (!counter->series.id) {
        // A launched command's events are opened before the recording begins, and count from then.
        int64_t start_ns = counter->follows_target ? writer_header(writer)->start_ns : 0;
        polling_put(writer, &counter->series,
                    (struct reading){.time_ns = MAX(start_ns, counter->opened_ns)});
    }
    struct reading sum = {.value = -1};
    HOST_ASSIGN(sum, add_up(self, counter), "counter %s", counter->series.detail);
    if (sum.value < 0)
        return;
    int64_t now_ns = clock_now_ns();
    sum.time_ns = MIN(now_ns, limit_ns);
    counter->value = sum.value;
    polling_put(writer, &counter->series, sum);
}

static void counters_tick(void *data, int64_t now_ns)
{
    struct counters *self = data;
    if (now_ns < self->due_ns)
        return;
    int64_t before_ns = polling_cpu_ns();
    read_tallies(self);
    for (guint i = 0; i < self->all->len; i++)
        read_counter(self, self->all->pdata[i], INT64_MAX);
    self->due_ns = polling_due_ns(now_ns, polling_cpu_ns() - before_ns);
}

static void counters_family_began(void *data, uint32_t family, pid_t root)
{
    struct counters *self = data;
    for (guint i = self->all->len; i-- > 0;) {
        const struct counter *counter = self->all->pdata[i];
        g_autoptr(GError) error = NULL;
        if (HOST_TRY(&error, counts_extend(counter->counts, root, family, &error), "count %s",
                     counter->series.detail))
            continue;
        // A part of the target's count would pass for the whole.
        g_prefix_error(&error, "cannot count %s any longer: ", counter->series.detail);
        writer_add_note(session_writer(self->session), &note_source_left_out, 0, clock_now_ns(),
                        counter->series.detail, NOTE_TEXT("reason", error->message));
        g_ptr_array_remove_index(self->all, i);
    }
}

static void counters_family_ended(void *data, uint32_t family)
{
    const struct counters *self = data;
    for (guint i = 0; i < self->all->len; i++)
        counts_release(((struct counter *)self->all->pdata[i])->counts, family);
}

static void counters_stop(void *data, int64_t end_ns)
{
    struct counters *self = data;
    struct writer *writer = session_writer(self->session);
    read_tallies(self);
    for (guint i = 0; i < self->all->len; i++) {
        struct counter *counter = self->all->pdata[i];
        // A recorder that lags stops well after `end_ns`. Only a dead target's counts have stood
        // still since then.
        bool stood_still = counter->follows_target && session_processes(self->session)->len == 0;
        read_counter(self, counter, stood_still ? end_ns : INT64_MAX);
        if (counter->value == 0 && g_str_equal(counter->series.name, SERIES_EVENT))
            writer_add_note(writer, &note_counter_silent, 0, NONE, counter->series.detail);
    }
}

const struct source_class counter_source = {
    .open = counters_open,
    .start = counters_start,
    .family_began = counters_family_began,
    .family_ended = counters_family_ended,
    .tick = counters_tick,
    .tick_ns = POLL_PERIOD_NS,
    .stop = counters_stop,
    .free = counters_free,
};
