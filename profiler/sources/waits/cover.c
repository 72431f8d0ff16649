#include "profiler/sources/waits/cover.h"

#include "profiler/bpf/waits/messages.h"

static void set_range(struct writer *writer, struct coverage *range, struct coverage wanted,
                      int64_t time_ns)
{
    if (range->id && range->evidence == wanted.evidence &&
        MAX(range->threshold_ns, 0) == wanted.threshold_ns &&
        MAX(range->period_ns, 0) == wanted.period_ns)
        return;
    time_ns = MAX(time_ns, range->start_ns);
    writer_uncover(writer, range, time_ns);
    *range = wanted;
    writer_cover(writer, range, time_ns);
}

static struct coverage exact(enum source source, int64_t threshold_ns)
{
    return (struct coverage){
        .source = source, .evidence = EVIDENCE_EXACT, .threshold_ns = threshold_ns};
}

void wait_cover_set(struct wait_cover *cover, struct detail detail, int64_t time_ns)
{
    struct writer *writer = cover->writer;
    int64_t threshold_ns = detail.threshold_ns;
    cover->detail = detail;
    set_range(writer, &cover->times, exact(SOURCE_THREAD_TIMES, 0), time_ns);
    set_range(writer, &cover->turns, exact(SOURCE_TURNS, WAIT_CEILING_NS), time_ns);
    set_range(writer, &cover->waits, exact(SOURCE_LONG_WAITS, threshold_ns), time_ns);
    set_range(writer, &cover->wakers, exact(SOURCE_WAKERS, threshold_ns), time_ns);
    if (cover->has_locks)
        set_range(writer, &cover->locks,
                  exact(SOURCE_KERNEL_LOCKS, MAX(threshold_ns, (int64_t)LOCK_FLOOR_NS)), time_ns);
    if (!cover->has_places)
        return;
    struct coverage stacks = exact(SOURCE_SWITCH_STACKS, 0);
    if (threshold_ns > 0) {
        stacks.evidence = detail.sample_period_ns ? EVIDENCE_SAMPLED : EVIDENCE_LOWER_BOUND;
        stacks.period_ns = detail.sample_period_ns;
    }
    set_range(writer, &cover->stacks, stacks, time_ns);
}

void wait_cover_lessen(struct wait_cover *cover, struct detail detail, int64_t time_ns)
{
    const struct detail *now = &cover->detail;
    bool is_sampled = detail.sample_period_ns && now->sample_period_ns;
    wait_cover_set(
        cover,
        (struct detail){MAX(detail.threshold_ns, now->threshold_ns),
                        is_sampled ? MAX(detail.sample_period_ns, now->sample_period_ns) : 0},
        time_ns);
}

void wait_cover_end(struct wait_cover *cover, int64_t time_ns)
{
    struct coverage *ranges[] = {&cover->times,  &cover->turns, &cover->waits,
                                 &cover->wakers, &cover->locks, &cover->stacks};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        writer_uncover(cover->writer, ranges[i], time_ns);
}
