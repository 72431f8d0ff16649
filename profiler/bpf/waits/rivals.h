// Who has lately had a CPU, to name the one that a thread waited behind. Pure.
//
// Time is counted in points of a grid. So a switch that passes none costs nothing, and many short
// turns weigh as much as one long one.
#pragma once

#include "profiler/bpf/waits/limits.h"

#define RIVAL_GRID_SHIFT 18 // a quarter of a millisecond
#define RIVAL_TURNS 32

struct cpu_turn {
    __u64 first, end; // points of the grid
    __u32 key;        // the same for all turns of one rival; 0 for the idle task
    struct other_task task;
};

struct cpu_history {
    __u64 point; // where the turn that goes on began; 0 before the first switch
    __u32 newest;
    struct cpu_turn turns[RIVAL_TURNS];
};

// Whether a turn that ends at `now_ns` counts, so that history_add is to be called.
WAITS_INLINE bool history_is_due(const struct cpu_history *history, __u64 now_ns)
{
    return history->point != now_ns >> RIVAL_GRID_SHIFT;
}

// Returns the turn, whose task the caller fills in.
WAITS_INLINE struct cpu_turn *history_add(struct cpu_history *history, __u64 now_ns, __u32 key)
{
    struct cpu_turn *turn = &history->turns[history->newest % RIVAL_TURNS];
    if (turn->key != key || !turn->end) {
        turn = &history->turns[++history->newest % RIVAL_TURNS];
        turn->first = history->point;
        turn->key = key;
    }
    turn->end = history->point = now_ns >> RIVAL_GRID_SHIFT;
    return turn;
}

// How many points from `first` on were had by `key`.
WAITS_FUNCTION __u64 history_share(const struct cpu_history *history, __u64 first, __u32 key)
{
    __u64 points = 0;
    for (__u32 age = 0; history && age < RIVAL_TURNS; age++) {
        const struct cpu_turn *turn = &history->turns[(history->newest - age) % RIVAL_TURNS];
        if (turn->end <= first)
            break;
        if (turn->key == key)
            points += turn->end - greater(turn->first, first);
    }
    return points;
}

// Who had the CPU longest from `since_ns` to the last switch, as far back as the history goes. It
// is nobody if that was the idle task, or if the time is too short to tell. `own_key` is the
// waiter's.
WAITS_FUNCTION int history_find_rival(const struct cpu_history *history, __u64 since_ns,
                                      __u32 own_key, struct other_task *rival)
{
    if (!history || !rival)
        return 0;
    __u64 first = since_ns >> RIVAL_GRID_SHIFT, most = 0;
    *rival = (struct other_task){0};
    for (__u32 age = 0; age < RIVAL_TURNS; age++) {
        const struct cpu_turn *turn = &history->turns[(history->newest - age) % RIVAL_TURNS];
        if (turn->end <= first)
            break;
        __u64 points = history_share(history, first, turn->key);
        if (points > most && turn->key != own_key) {
            most = points;
            *rival = turn->task;
        }
    }
    return 0;
}
