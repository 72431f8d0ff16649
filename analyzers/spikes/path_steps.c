#include "analyzers/spikes/path_steps.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"
#include "analyzers/timeline/waited_on.h"

// A run without a sample of its own takes one that is at most this many periods away.
enum { NEAR_SAMPLE_PERIODS = 2 };

static const enum path_state states[] = {[ACTIVITY_UNKNOWN] = PATH_UNATTRIBUTED,
                                         [ACTIVITY_RUNNING] = PATH_RUNNING,
                                         [ACTIVITY_RUNNABLE] = PATH_RUNNABLE,
                                         [ACTIVITY_ASLEEP] = PATH_ASLEEP};

// These do what an interrupt left for later, for any device.
static bool is_kernel_worker(const struct outsider *outsider)
{
    static const char *const prefixes[] = {"kworker/", "ksoftirqd/", "irq/", "napi/"};
    for (size_t i = 0; outsider->name && i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(outsider->name, prefixes[i]))
            return true;
    return false;
}

static enum path_end path_end_of_sleep(const struct recording *recording,
                                       const struct long_wait *sleep)
{
    if (sleep->ended_by == ENDED_BY_NOTHING)
        return PATH_END_NOT_YET;
    if (recording->resources[sleep->resource_id].kind == RESOURCE_DISK ||
        sleep->ended_by == ENDED_BY_INTERRUPT)
        return PATH_END_DEVICE;
    if (sleep->ended_by == ENDED_BY_TIMER)
        return PATH_END_TIMER;
    if (sleep->ended_by != ENDED_BY_TASK || !sleep->by_outsider_id)
        return PATH_END_UNKNOWN;
    return is_kernel_worker(&recording->outsiders[sleep->by_outsider_id]) ? PATH_END_DEVICE
                                                                          : PATH_END_OUTSIDER;
}

static void describe_sleep(const struct recording *recording, const struct segment *segment,
                           struct path_step *step)
{
    struct waited_on on = waited_on(recording, segment);
    step->on = on.name;
    if (step->wait && step->wait->ended_by != ENDED_BY_UNKNOWN)
        step->end = path_end_of_sleep(recording, step->wait);
    else if (on.kind == RESOURCE_DISK || on.kind == RESOURCE_TIMER)
        step->end = on.kind == RESOURCE_DISK ? PATH_END_DEVICE : PATH_END_TIMER;
}

static void describe_queue(const struct recording *recording, struct path_step *step)
{
    const struct long_wait *wait = step->wait;
    if (step->kinds & KIND_BIT(KIND_THROTTLE)) {
        step->end = PATH_END_QUOTA;
        step->on = "CPU quota";
    } else if (wait && wait->state == OFF_CPU_RUNNABLE && wait->ended_by == ENDED_BY_TASK) {
        step->end = PATH_END_RIVAL;
        step->on = wait->by_thread_id ? recording->threads[wait->by_thread_id].name
                                      : recording->outsiders[wait->by_outsider_id].name;
    }
}

struct path_step path_step_of(const struct recording *recording, uint32_t thread_id,
                              const struct segment *segment)
{
    const struct thread *thread = &recording->threads[thread_id];
    struct path_step step = {
        .process_id = thread->process_id, .thread_id = thread_id, .name = thread->name};
    if (!segment || segment->activity == ACTIVITY_UNKNOWN)
        return step;
    step.state = segment->kind == KIND_FROZEN ? PATH_FROZEN : states[segment->activity];
    step.kinds = segment->kinds;
    step.estimated = segment->estimated;
    if (step.state == PATH_RUNNING) {
        step.end = PATH_END_CODE;
        return step;
    }
    step.stack_id = segment->stack_id;
    step.wait = segment_wait(recording, segment);
    step.syscall = step.wait && step.wait->syscall ? step.wait->syscall
                                                   : stack_syscall(recording, step.stack_id);
    if (step.state == PATH_FROZEN)
        step.end = PATH_END_FREEZE;
    else if (step.state == PATH_RUNNABLE)
        describe_queue(recording, &step);
    else
        describe_sleep(recording, segment, &step);
    return step;
}

struct path_step path_step_until(const struct recording *recording, struct path_step step,
                                 const struct segment *segment, const struct long_wait *release)
{
    if (release != step.wait) {
        struct segment ended = *segment;
        ended.row = (uint32_t)(release - recording->long_waits) + 1;
        step.on = waited_on(recording, &ended).name;
        step.end = path_end_of_sleep(recording, release);
        step.wait = release->by_outsider_id ? release : step.wait;
    }
    step.waker_id = release->ended_by == ENDED_BY_TASK ? release->by_thread_id : 0;
    return step;
}

// The stop of the whole process that holds `time_ns`. Threads' own may lie between.
static const struct stop *stop_at(const GArray *stops, int64_t time_ns)
{
    const struct stop *all = (const struct stop *)stops->data;
    size_t after = TIMES_SEEK(all, stops->len, time_ns + 1);
    while (after-- > 0)
        if (all[after].scope == SCOPE_PROCESS && all[after].end_ns > time_ns)
            return &all[after];
    g_assert_not_reached();
}

struct path_step path_step_in_pause(struct analysis *process, uint32_t thread_id, struct span span)
{
    const struct stop *stop = stop_at(timeline_of(process)->stops, span.start_ns);
    const struct late_stop *late = attribution_late(attribution_of(process), stop);
    struct straggler doer = {stop->thread_id, ACTIVITY_RUNNING};
    int64_t end_ns = stop->end_ns;
    if (late && span.start_ns < stop->sync.start_ns) {
        end_ns = stop->sync.start_ns;
    } else if (late && span.start_ns < stop->sync.end_ns) {
        end_ns = stop->sync.end_ns;
        doer = late->straggler.thread_id ? late->straggler
                                         : (struct straggler){stop->thread_id, ACTIVITY_UNKNOWN};
    }
    struct path_step step =
        path_step_of(process->recording, doer.thread_id ? doer.thread_id : thread_id, NULL);
    step.end_ns = MIN(end_ns, span.end_ns);
    step.state = states[doer.activity];
    step.end = PATH_END_PAUSE;
    step.on = "pause";
    step.kinds = KIND_BIT(KIND_STW);
    step.stop = stop;
    return step;
}

// By stack id: the samples in a run, or else the nearest.
static void weigh_run(struct analysis *process, const struct path_step *step, struct tally *weights)
{
    const struct recording *recording = process->recording;
    struct rows all = process->index->threads[step->thread_id].clock_samples;
    struct rows inside =
        row_index_within(recording, all, (struct span){step->start_ns, step->end_ns});
    for (size_t i = 0; i < inside.count; i++) {
        const struct sample *sample = &recording->samples[inside.at[i]];
        tally_add(weights, sample->stack_id, MAX(sample->weight, 1));
    }
    if (inside.count > 0)
        return;
    size_t next = row_index_seek(recording, all, step->end_ns);
    int64_t nearest_ns = NEAR_SAMPLE_PERIODS * timeline_of(process)->period_ns;
    uint32_t stack_id = 0;
    for (size_t i = next ? next - 1 : 0; i <= next && i < all.count; i++) {
        const struct sample *sample = &recording->samples[all.at[i]];
        int64_t away_ns = MAX(step->start_ns - sample->time_ns, sample->time_ns - step->end_ns);
        if (away_ns <= nearest_ns) {
            nearest_ns = away_ns;
            stack_id = sample->stack_id;
        }
    }
    tally_add(weights, stack_id, 1);
}

void path_step_charge(struct analysis *analysis, const struct path_step *step,
                      struct tally *charges)
{
    struct analysis *process = analysis_find(analysis->all, step->process_id);
    struct span span = {step->start_ns, step->end_ns};
    if (step->end == PATH_END_PAUSE) {
        attribution_charge(attribution_of(process), SCOPE_PROCESS, span, charges);
    } else if (step->state == PATH_RUNNING) {
        g_autoptr(Tally) weights = tally_new();
        weigh_run(process, step, weights);
        if (tally_get(weights, 0) == tally_total(weights))
            tally_add(charges, CHARGE_UNATTRIBUTED, span_length(span));
        else
            tally_spread(charges, weights, span_length(span));
    } else {
        tally_add(charges,
                  step->state == PATH_FROZEN     ? CHARGE_FROZEN
                  : step->state == PATH_RUNNABLE ? CHARGE_STARVED
                  : step->stack_id               ? step->stack_id
                                                 : CHARGE_UNATTRIBUTED,
                  span_length(span));
    }
}

void path_step_find_stack(struct analysis *analysis, struct path_step *step)
{
    if (step->state != PATH_RUNNING && step->end != PATH_END_PAUSE)
        return;
    g_autoptr(Tally) charges = tally_new();
    path_step_charge(analysis, step, charges);
    g_autoptr(Tally) stacks = charges_stacks(charges);
    step->stack_id = tally_leader(stacks, analysis->recording).id;
    step->syscall = stack_syscall(analysis->recording, step->stack_id);
}
