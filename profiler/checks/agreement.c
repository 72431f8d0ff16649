#include "profiler/checks/agreement.h"

#include <math.h>

const char *const agreement_names[] = {"agrees", "low",  "high",   "silent",
                                       "unread", "busy", "cached", NULL};

static double running_share(const struct trial_reading *from)
{
    int64_t enabled_ns = from[1].enabled_ns - from->enabled_ns;
    return enabled_ns > 0 ? (double)(from[1].running_ns - from->running_ns) / (double)enabled_ns
                          : 1;
}

static double scaled_bytes(const struct trial_reading *from)
{
    double bytes = from[1].bytes - from->bytes, share = running_share(from);
    return bytes >= 0 && share > 0 ? bytes / share : NAN;
}

static double length_ns(const struct trial_reading *from)
{
    return (double)(from[1].time_ns - from->time_ns);
}

struct trial_count trial_count_in(const struct trial_reading readings[PHASE_COUNT + 1],
                                  enum trial_phase phase)
{
    const struct trial_reading *first = &readings[PHASE_REST], *last = &readings[PHASE_LAST_REST];
    // A thread's event may not get to run in the moments that the thread does while it rests, so a
    // rest that is unknown is passed over.
    double rate =
        fmax(0, fmax(scaled_bytes(first) / length_ns(first), scaled_bytes(last) / length_ns(last)));
    const struct trial_reading *from = &readings[phase];
    return (struct trial_count){scaled_bytes(from), rate * length_ns(from), running_share(from)};
}

void trial_count_add(struct trial_count *sum, struct trial_count part)
{
    sum->bytes += part.bytes;
    sum->background_bytes += part.background_bytes;
    sum->running_share = fmin(sum->running_share, part.running_share);
}

enum agreement agreement_of(struct trial_count count, double expected_bytes, double tolerance,
                            double cached_share)
{
    if (isnan(count.bytes))
        return AGREEMENT_UNREAD;
    if (count.bytes == 0)
        return AGREEMENT_SILENT;
    double ratio = count.bytes / expected_bytes, others = count.background_bytes / expected_bytes;
    // Other traffic can only add to a count.
    if (ratio < 1 - tolerance)
        return ratio < 1 - tolerance - cached_share ? AGREEMENT_LOW : AGREEMENT_CACHED;
    if (others > tolerance || ratio - others < 1 - tolerance)
        return AGREEMENT_BUSY;
    return ratio - others > 1 + tolerance ? AGREEMENT_HIGH : AGREEMENT_AGREES;
}
