#include "profiler/sources/waits/ledger.h"

#include "profiler/bpf/waits/limits.h"

#define TURN_PIECE_NS (100 * NS_PER_MS)

// The totals at `time_ns`, as if they had risen evenly.
static struct totals totals_between(const struct totals *from, const struct totals *to,
                                    uint64_t time_ns)
{
    if (time_ns <= from->time_ns || time_ns >= to->time_ns)
        return time_ns <= from->time_ns ? *from : *to;
    double share = (double)(time_ns - from->time_ns) / (double)(to->time_ns - from->time_ns);
    return (struct totals){
        time_ns, from->cpu_ns + (uint64_t)(share * (double)excess(to->cpu_ns, from->cpu_ns)),
        from->runqueue_ns + (uint64_t)(share * (double)excess(to->runqueue_ns, from->runqueue_ns)),
        from->switches,
        from->preempted_ns +
            (uint64_t)(share * (double)excess(to->preempted_ns, from->preempted_ns))};
}

// The thread slept until `awake_ns`, though the kernel's clock may have begun a little earlier.
static bool add_row(struct thread_ledger *ledger, uint64_t awake_ns, const struct totals *to,
                    struct thread_time *row)
{
    struct totals *written = &ledger->written;
    uint64_t cpu_ns = excess(to->cpu_ns, written->cpu_ns);
    uint64_t runqueue_ns = excess(to->runqueue_ns, written->runqueue_ns);
    uint64_t start_ns =
        MAX(written->time_ns, MIN(awake_ns, excess(to->time_ns, cpu_ns + runqueue_ns)));
    if (to->time_ns <= start_ns || cpu_ns + runqueue_ns == 0)
        return false;
    cpu_ns = MIN(cpu_ns, to->time_ns - start_ns);
    runqueue_ns = MIN(runqueue_ns, to->time_ns - start_ns - cpu_ns);
    uint64_t preempted_ns = MIN(runqueue_ns, excess(to->preempted_ns, written->preempted_ns));
    *row = (struct thread_time){0,
                                (int64_t)start_ns,
                                (int64_t)to->time_ns,
                                (int64_t)cpu_ns,
                                (int64_t)runqueue_ns,
                                (int64_t)preempted_ns};
    *written =
        (struct totals){to->time_ns, written->cpu_ns + cpu_ns, written->runqueue_ns + runqueue_ns,
                        to->switches, written->preempted_ns + preempted_ns};
    return true;
}

size_t thread_ledger_add(struct thread_ledger *ledger, const struct totals_message *message,
                         int64_t floor_ns, struct thread_time rows[LEDGER_ROWS])
{
    const struct totals *from = &message->from, *run = &message->run, *to = &message->to;
    bool has_run = run->time_ns > from->time_ns;
    if (!ledger->written.time_ns) {
        bool in_run = has_run && run->time_ns <= (uint64_t)floor_ns;
        ledger->written =
            totals_between(in_run ? run : from, has_run && !in_run ? run : to, (uint64_t)floor_ns);
        ledger->written.time_ns = (uint64_t)MAX(floor_ns, 1);
    }
    size_t count = 0;
    if (from->switches > ledger->written.switches) // a message was lost
        count += add_row(ledger, 0, from, &rows[count]);
    if (has_run)
        count += add_row(ledger, from->time_ns, run, &rows[count]);
    return count + add_row(ledger, has_run ? run->time_ns : from->time_ns, to, &rows[count]);
}

bool thread_ledger_turn(struct thread_ledger *ledger, const struct totals_message *message,
                        int64_t floor_ns, struct long_turn *row)
{
    *row = (struct long_turn){MAX((int64_t)message->awake_ns, MAX(floor_ns, ledger->turn_ns)),
                              (int64_t)message->to.time_ns};
    if (!message->awake_ns ||
        row->end_ns - row->start_ns < (message->ends_turn ? 1 : TURN_PIECE_NS))
        return false;
    ledger->turn_ns = row->end_ns;
    return true;
}
