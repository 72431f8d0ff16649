// What one thread was doing at each moment.
#pragma once

#include "analyzers/analysis.h"

enum activity { ACTIVITY_UNKNOWN, ACTIVITY_RUNNING, ACTIVITY_RUNNABLE, ACTIVITY_ASLEEP };
extern const char *const activity_names[];

struct segment {
    int64_t start_ns, end_ns;
    uint32_t lock;     // for KIND_SPIN and KIND_LOCK, its index in waiting.locks; 0 if unknown
    uint32_t stack_id; // 0 if unknown, and for KIND_WORKING, whose stacks are in the samples
    uint16_t kinds;    // the KIND_BIT of all that fit: an assist that was preempted has two
    uint8_t kind;      // enum kind: the first of them
    uint8_t
        activity : 2; // enum activity. KIND_IDLE while running is busy-waiting, or spare GC work
    // Between long waits only totals are known. They are laid out as segments that add up to them,
    // but whose number, lengths and places are made up. observed.h has lanes without these.
    bool estimated : 1;
    uint32_t row; // one more than the position of its long wait, or if estimated its totals; or 0
};

// The long wait that a segment is, or is part of; NULL if none.
static inline const struct long_wait *segment_wait(const struct recording *recording,
                                                   const struct segment *segment)
{
    return segment->row && !segment->estimated ? &recording->long_waits[segment->row - 1] : NULL;
}

// Those of a sleep that has no narrower kind.
#define PLAIN_SLEEP_KINDS (KIND_BIT(KIND_IDLE) | KIND_BIT(KIND_BLOCKED))

// Whether it is asleep with no work in hand, or frozen.
static inline bool segment_rests(const struct segment *segment)
{
    return segment->activity == ACTIVITY_ASLEEP &&
           (segment->kind == KIND_IDLE || segment->kind == KIND_FROZEN);
}

// The kinds that a probe or a clock sample dates, whatever is known of the thread's switches.
#define DATED_KINDS                                                                                \
    (KIND_BIT(KIND_FAULT) | KIND_BIT(KIND_ASSIST) | KIND_BIT(KIND_SWEEP) |                         \
     KIND_BIT(KIND_LOCAL_GC) | KIND_BIT(KIND_BACKGROUND) | KIND_BIT(KIND_SPIN))

// A stretch is the estimated segments that follow one another from the same totals, or any other
// segment alone. So is one that has any of the kinds `apart`. Returns the end of the one that
// `first` begins, which is no later than `last`.
static inline const struct segment *stretch_end(const struct segment *first,
                                                const struct segment *last, uint32_t apart)
{
    const struct segment *end = first + 1;
    while (first->estimated && !(first->kinds & apart) && end < last && end->estimated &&
           !(end->kinds & apart) && end->row == first->row && end->start_ns == end[-1].end_ns)
        end++;
    return end;
}

// One thread's segments: sorted, disjoint and not empty. Nothing is known of a gap.
//
// They tell what the thread did inside pauses too, and so never have KIND_STW, which is kept once
// for all of a process's threads. lane_segments puts the two together.
struct lane {
    uint32_t thread_id;
    struct span life; // of the thread, whatever the range
    GArray *segments; // struct segment
    uint32_t kinds;   // of all its segments
    bool has_estimates;
    // Sets of spans that belong to its process's timeline.
    const GArray *stopped; // those of KIND_STW
    const GArray
        *scheduled; // those in which the scheduler's rows, not samples alone, give its states
};

// Replaces the contents of `segments` (struct segment) with a lane's segments in `span`, clipped to
// it, with KIND_STW wherever the world was stopped in the thread's life. Linear in what it returns,
// after a search.
void lane_segments(const struct lane *lane, struct span span, GArray *segments);

// The first of a lane's segments that ends after `time_ns`, or their count. O(log n).
size_t lane_seek(const struct lane *lane, int64_t time_ns);

// A lane's segment by its position, if there is one and it begins before `before_ns`; else NULL.
static inline const struct segment *lane_segment(const struct lane *lane, size_t i,
                                                 int64_t before_ns)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    return i < lane->segments->len && all[i].start_ns < before_ns ? &all[i] : NULL;
}

static inline struct span segment_span(const struct segment *segment)
{
    return (struct span){segment->start_ns, segment->end_ns};
}

// The rest is for making lanes.

GArray *segments_new(void);

// Appends a segment, or lengthens the last one if that differs in nothing else. It sets `kind`.
void segments_push(GArray *segments, struct segment segment);

// Appends the part of a mark that lies in `bounds` and after the marks before it.
void segments_push_mark(GArray *marks, struct span bounds, struct segment mark);

// Lays `marks`, which are segments too, over `*segments`. A mark adds its kinds to those beneath
// it. One that is ACTIVITY_RUNNING comes from a sample, and leaves a sleep alone; one that is
// ACTIVITY_RUNNABLE ends a sleep early. KIND_FROZEN shares a segment with no other. Linear.
void segments_overlay(GArray **segments, const GArray *marks);
