#include "analyzers/spikes/delay.h"

#include "analyzers/ranges.h"

bool delay_may_be_explained(const struct delay *delay)
{
    struct span rest = {delay->bound_ns, delay->span.end_ns};
    if (span_length(delay->task.span) > 0)
        return true;
    return delay->thread_id &&
           2 * (span_length(rest) - (delay->engaged ? ranges_overlap(delay->engaged, rest) : 0)) <=
               span_length(delay->span);
}
