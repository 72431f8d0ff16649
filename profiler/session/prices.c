// The slowdown is the sum of what the target's threads pay for samples, probes, switches and new
// threads, as a share of the CPUs that they use; what every process pays for the bpf engine's
// hooks; and our own CPU time, as far as no CPU was free. It comes out too low for a saturated
// server with a closed loop of clients: that waits for whichever side is delayed, so one thread can
// lose all of the cost that this spreads over every CPU.
//
// Under the perf engine each switch also moves a thread's events off the CPU and the next one's on,
// unless both inherited the same events. So an attach costs more than a launch.
#include "profiler/session/prices.h"

#include <math.h>

// Interrupts and timers are priced on the spot, since they differ tenfold between machines. The
// rest is the kernel's plain work. It was measured on the machine of docs/performance.md, and is
// scaled by how long two system calls take here and took there.
#define REFERENCE_CALLS_NS 1500.0
#define LEAST_SCALE 0.5
#define MOST_SCALE 3.0

#define TASK_RECORD_NS 1000
// With hooks on each CPU: what every process pays, and what the target pays besides.
#define ANY_SWITCH_NS 330
#define ANY_FORK_NS 3000
#define TARGET_SLICE_NS 500
// With events on each thread, of which there is one for each hook and CPU.
#define MOVE_EVENTS_NS 2000   // onto a CPU and off it, apart from the timer
#define INHERIT_EVENT_NS 3000 // and free it again
#define WALK_EVENTS_NS 150    // for a switch's records, for each CPU

double prices_scale(const struct timer_price *timer)
{
    return timer->calls_ns ? CLAMP(timer->calls_ns / REFERENCE_CALLS_NS, LEAST_SCALE, MOST_SCALE)
                           : 1;
}

static void add_per_cpu(struct costs *costs, const struct pricing *pricing,
                        const struct activity *activity)
{
    const struct machine_load *load = &pricing->load;
    double scale = prices_scale(&pricing->timer), busy_cpus = fmax(1, load->busy_cpus);
    costs->target_ns[TIER_KEPT] +=
        scale * TARGET_SLICE_NS * (double)(activity->slices + activity->inherited_slices);
    costs->slowdown[TIER_KEPT] +=
        scale * (ANY_SWITCH_NS * load->switches_per_s + ANY_FORK_NS * load->forks_per_s) /
        NS_PER_S / busy_cpus;
    costs->slowdown[TIER_SAMPLE_RATE] += (double)pricing->timer.interrupt_ns / pricing->period_ns *
                                         fmax(0, load->busy_cpus - load->target_cpus) / busy_cpus;
}

static void add_per_thread(struct costs *costs, const struct pricing *pricing,
                           const struct activity *activity)
{
    double scale = prices_scale(&pricing->timer), cpus = pricing->load.cpus;
    double move_ns = scale * MOVE_EVENTS_NS;
    double timer_ns = (double)timer_price_per_slice_ns(pricing->timer, pricing->period_ns);
    costs->target_ns[TIER_KEPT] += move_ns * (double)activity->slices + scale * INHERIT_EVENT_NS *
                                                                            pricing->hooks * cpus *
                                                                            (double)activity->forks;
    costs->target_ns[TIER_SAMPLE_RATE] += timer_ns * (double)activity->slices;
    if (pricing->has_switches)
        costs->target_ns[TIER_SWITCHES] +=
            scale * WALK_EVENTS_NS * cpus * (double)(activity->slices + activity->inherited_slices);

    if (pricing->rate_is_fixed)
        return;
    // Between two threads that inherited the same events, the kernel leaves them as they are. A new
    // rate means new events, and ends that. So much of the samples' cost cannot be saved.
    double unsaved_ns = fmin(costs->target_ns[TIER_SAMPLE_RATE],
                             (move_ns + timer_ns) * (double)activity->inherited_slices);
    costs->target_ns[TIER_SAMPLE_RATE] -= unsaved_ns;
    costs->target_ns[TIER_KEPT] += unsaved_ns;
}

struct costs prices_apply(const struct pricing *pricing, const struct activity *activity)
{
    struct costs costs = {0};
    double scale = prices_scale(&pricing->timer);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        costs.target_ns[tier] = scale * (double)activity->hits_ns[tier];
        costs.each_cpu_ns[tier] =
            scale * (double)activity->entries_ns[tier] / fmax(1, pricing->load.busy_cpus);
    }
    costs.target_ns[TIER_KEPT] += scale * TASK_RECORD_NS * (double)activity->task_records;
    costs.target_ns[TIER_SAMPLE_RATE] +=
        (double)(pricing->timer.interrupt_ns * activity->clock_samples);
    (pricing->is_per_cpu ? add_per_cpu : add_per_thread)(&costs, pricing, activity);

    // Our own CPU time is taken from others as far as they leave no CPU free.
    const struct machine_load *load = &pricing->load;
    double crowding = CLAMP(load->busy_cpus - load->own_cpus - (load->cpus - 1), 0, 1);
    if (load->cpus > 0)
        costs.slowdown[TIER_KEPT] += crowding * load->own_cpus / load->cpus;
    return costs;
}
