#include "profiler/session/losses.h"

#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/session/state.h"

#define BLIND_STEP_NS NS_PER_S // longer than the time between two flushes

static void write_loss(struct losses *losses, struct session *session, const struct gap *gap)
{
    static const enum source sources[STREAM_COUNT] = {
        [STREAM_SWITCHES] = SOURCE_SWITCHES,
        [STREAM_PROBES] = SOURCE_PAUSES,
        [STREAM_SAMPLES] = SOURCE_SAMPLES,
        [STREAM_SWITCH_STACKS] = SOURCE_SWITCH_STACKS,
        // Without its fork and its mappings, a process's samples are lost or nameless.
        [STREAM_TASKS] = SOURCE_SAMPLES,
    };
    bool has_waits = gap->stream == STREAM_SWITCHES && session->feed->class->iterate;
    losses->count += gap->count;
    writer_put(session->writer, TABLE_LOSS,
               &(struct loss){has_waits ? SOURCE_LONG_WAITS : sources[gap->stream],
                              gap->span.start_ns, gap->span.end_ns, gap->count});
}

static void write_withheld(struct losses *losses, struct session *session)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (losses->withheld_count[stream] > 0)
            write_loss(
                losses, session,
                &(struct gap){stream, losses->latest[stream], losses->withheld_count[stream]});
        losses->withheld_count[stream] = 0;
    }
}

void losses_add(struct losses *losses, struct session *session, const struct gap *gap)
{
    write_loss(losses, session, gap);
    struct span *latest = &losses->latest[gap->stream];
    if (gap->span.end_ns <= latest->end_ns) // only the count is news
        return;
    if (gap->span.start_ns > latest->end_ns) {
        write_withheld(losses, session);
        latest->start_ns = gap->span.start_ns;
    }
    latest->end_ns = gap->span.end_ns;
    losses->tasks_are_stale |= gap->stream == STREAM_TASKS;
    SOURCES_NOTIFY(session->sources, lost, gap->stream, gap->span)
}

bool losses_withhold(struct losses *losses, enum stream stream, int64_t time_ns)
{
    bool paired = stream == STREAM_SWITCHES || stream == STREAM_PROBES;
    if (!paired || !span_contains(losses->latest[stream], time_ns))
        return false;
    losses->withheld_count[stream]++;
    return true;
}

// A thread that moved there would seem to wait for a CPU, or to sleep, for as long as it stayed.
static void check_cpus(struct losses *losses, struct session *session)
{
    int64_t now_ns = clock_now_ns();
    int64_t since_ns = MAX(losses->cpus_checked_ns, writer_header(session->writer)->start_ns);
    losses->cpus_checked_ns = now_ns;
    if (now_ns + BLIND_STEP_NS < losses->blind_until_ns ||
        !session->feed->class->misses_a_cpu(session->feed))
        return;
    writer_add_note(session->writer, &note_cpu_came_online, 0, since_ns, NULL);
    losses->blind_until_ns = now_ns + 2 * BLIND_STEP_NS;
    for (int stream = STREAM_SWITCHES; stream < STREAM_COUNT; stream++)
        losses_add(losses, session, &(struct gap){stream, {since_ns, losses->blind_until_ns}});
}

void losses_flush(struct losses *losses, struct session *session)
{
    check_cpus(losses, session);
    write_withheld(losses, session);
}
