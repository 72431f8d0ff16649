#include "profiler/losses.h"

#include "profiler/session_state.h"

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
    losses->count += gap->count;
    writer_put(
        session->writer, TABLE_LOSS,
        &(struct loss){sources[gap->stream], gap->span.start_ns, gap->span.end_ns, gap->count});
}

void losses_add(struct losses *losses, struct session *session, const struct gap *gap)
{
    write_loss(losses, session, gap);
    struct span *latest = &losses->latest[gap->stream];
    if (gap->span.end_ns <= latest->end_ns) // only the count is news
        return;
    if (gap->span.start_ns > latest->end_ns) {
        losses_flush(losses, session);
        latest->start_ns = gap->span.start_ns;
    }
    latest->end_ns = gap->span.end_ns;
    losses->tasks_are_stale |= gap->stream == STREAM_TASKS;
    SESSION_NOTIFY(session, lost, gap->stream, gap->span)
}

bool losses_withhold(struct losses *losses, enum stream stream, int64_t time_ns)
{
    bool paired = stream == STREAM_SWITCHES || stream == STREAM_PROBES;
    if (!paired || !span_contains(losses->latest[stream], time_ns))
        return false;
    losses->withheld_count[stream]++;
    return true;
}

void losses_flush(struct losses *losses, struct session *session)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (losses->withheld_count[stream] > 0)
            write_loss(
                losses, session,
                &(struct gap){stream, losses->latest[stream], losses->withheld_count[stream]});
        losses->withheld_count[stream] = 0;
    }
}
