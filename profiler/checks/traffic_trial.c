#include "profiler/checks/traffic_trial.h"

#include "profiler/events/counts.h"
#include "profiler/events/perf.h"
#include "profiler/events/resctrl.h"
#include "profiler/host/clock.h"
#include "profiler/host/host.h"
#include "schema/series_names.h"

#include <math.h>

// Long enough for the kernel to rotate multiplexed events many times.
#define STREAM_NS (400 * NS_PER_MS)
#define REST_NS (200 * NS_PER_MS)

// The kernel's own test of resctrl wants it within 8% of the controllers. The program's traffic is
// an estimate.
static const struct trial_figure figures[] = {
    {SERIES_TARGET_DRAM, PHASE_LOADS, .tolerance = 0.25},
    {SERIES_DRAM_READ, PHASE_LOADS, .tolerance = 0.15},
    {SERIES_DRAM_WRITE, PHASE_STORES, .tolerance = 0.15},
    {SERIES_DRAM_SUM, PHASE_LOADS, .tolerance = 0.15},
    {SERIES_DRAM_GROUP, PHASE_LOADS, .tolerance = 0.15},
};

static struct trial_part *part_at(const struct traffic_trial *trial, guint index)
{
    return &g_array_index(trial->parts, struct trial_part, index);
}

static void clear_part(void *data)
{
    struct trial_part *part = data;
    g_free(part->detail);
    g_free(part->error);
    g_clear_pointer(&part->events, g_array_unref);
    g_clear_pointer(&part->counts, counts_free);
}

static bool open_event(struct counts *counts, const struct pmu_event *event, GError **error)
{
    struct perf_event_attr attr = event->attr;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (event->cpu >= 0)
        return counts_add_cpu(counts, &attr, event->cpu, error);
    attr.exclude_kernel = 1; // the stream is all in user code, and so this needs no privilege
    pid_t pid = host_pid();
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof pid), &pid, 1);
    return counts_add_threads(counts, &attr, pids, error);
}

static bool open_parts(void *data, const GArray *counters, GError **error)
{
    struct traffic_trial *trial = data;
    guint first = trial->parts->len;
    g_autoptr(GError) cause = NULL;
    for (guint i = 0; i < counters->len; i++) {
        const struct traffic_counter *one = &g_array_index(counters, struct traffic_counter, i);
        struct trial_part part = {one->series, g_strdup(one->detail), one->bytes,
                                  g_array_ref(one->events), .counts = counts_new()};
        for (guint e = 0; !cause && e < one->events->len; e++)
            open_event(part.counts, &g_array_index(one->events, struct pmu_event, e), &cause);
        g_array_append_val(trial->parts, part);
    }
    if (!cause)
        return true;
    for (guint i = first; i < trial->parts->len; i++) {
        g_clear_pointer(&part_at(trial, i)->counts, counts_free);
        part_at(trial, i)->error = g_strdup(cause->message);
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

struct traffic_trial *traffic_trial_open(const char *sysfs)
{
    struct traffic_trial *trial = g_new(struct traffic_trial, 1);
    *trial = (struct traffic_trial){sysfs, .groups = resctrl_groups(sysfs),
                                    .parts = g_array_new(false, false, sizeof(struct trial_part)),
                                    .figures = g_array_new(false, false, sizeof *figures)};
    g_array_set_clear_func(trial->parts, clear_part);
    perf_make_descriptor_room();
    const struct traffic_opener opener = {open_parts, trial};
    trial->own = traffic_open_own(sysfs, &opener);
    trial->machine = traffic_open_machine(sysfs, &opener);
    for (guint i = 0; i < trial->groups->len; i++) {
        const struct resctrl_group *group = &g_array_index(trial->groups, struct resctrl_group, i);
        if (group->is_control)
            g_array_append_vals(
                trial->parts,
                &(struct trial_part){SERIES_DRAM_GROUP, g_strdup(group->name), 1, .group = group},
                1);
    }
    return trial;
}

static struct trial_reading read_part(const struct trial_part *part)
{
    struct trial_reading reading = {clock_now_ns(), NAN};
    struct tally sum;
    if (part->group) {
        double bytes = resctrl_read_bytes(part->group);
        reading.bytes = bytes >= 0 ? bytes : NAN;
    } else if (part->counts && counts_read(part->counts, &sum)) {
        reading.bytes = (double)sum.count * part->bytes;
        reading.enabled_ns = (int64_t)pmu_enabled_ns(part->events, sum.enabled_ns, sum.running_ns);
        reading.running_ns = (int64_t)sum.running_ns;
    }
    return reading;
}

static void read_parts(struct traffic_trial *trial, enum trial_phase next)
{
    for (guint i = 0; i < trial->parts->len; i++)
        part_at(trial, i)->readings[next] = read_part(part_at(trial, i));
}

static void judge(struct traffic_trial *trial, struct trial_figure figure)
{
    bool is_open = false;
    figure.count.running_share = 1;
    for (guint i = 0; i < trial->parts->len; i++) {
        const struct trial_part *part = part_at(trial, i);
        if (part->error || !g_str_equal(part->series, figure.series))
            continue;
        is_open = true;
        trial_count_add(&figure.count, trial_count_in(part->readings, figure.phase));
    }
    figure.agreement = agreement_of(figure.count, figure.expected_bytes, figure.tolerance,
                                    trial->size.cached_share);
    if (is_open)
        g_array_append_val(trial->figures, figure);
}

bool traffic_trial_run(struct traffic_trial *trial, GError **error)
{
    if (trial->own.trust == TRAFFIC_ABSENT && trial->machine.trust == TRAFFIC_ABSENT &&
        trial->groups->len == 0)
        return true;
    trial->size = memory_stream_size_for(trial->sysfs, memory_stream_spare_bytes());
    g_autofree uint64_t *buffer = memory_stream_new(trial->size.bytes, error);
    if (!buffer)
        return false;
    double moved_bytes[PHASE_COUNT] = {0};
    for (enum trial_phase phase = 0; phase < PHASE_COUNT; phase++) {
        read_parts(trial, phase);
        if (phase == PHASE_LOADS || phase == PHASE_STORES)
            moved_bytes[phase] =
                memory_stream_run(buffer, trial->size.bytes, phase == PHASE_STORES, STREAM_NS);
        else
            clock_sleep(REST_NS);
    }
    read_parts(trial, PHASE_COUNT);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        struct trial_figure figure = figures[i];
        figure.expected_bytes = moved_bytes[figure.phase];
        judge(trial, figure);
    }
    return true;
}

void traffic_trial_free(struct traffic_trial *trial)
{
    if (!trial)
        return;
    traffic_choice_clear(&trial->own);
    traffic_choice_clear(&trial->machine);
    g_array_unref(trial->figures);
    g_array_unref(trial->parts);
    g_array_unref(trial->groups);
    g_free(trial);
}
