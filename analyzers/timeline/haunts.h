// The places where each thread sleeps, and how it sleeps there. Only homes.c and duties.c use this.
#pragma once

#include "analyzers/timeline/waited_on.h"

// One way to sleep under one chain of functions, in any thread.
struct spot {
    enum way way;
    uint32_t stack_id; // one of its stacks; 0 if none was taken
    GArray *symbols;   // uint32_t, canonical: those in user space, leaf first
    uint32_t depth;    // how many of them are the program's own

    // homes.c fills in the rest.
    uint32_t wins, losses; // in how many threads it was the home, and was found to be none
    bool is_relayed;       // threads take turns to poll there, and are parked meanwhile
};

// One thread's sleeps at one spot.
struct haunt {
    struct spot *spot;
    int64_t presence; // how many slices of time it was seen there in, as if none were missed
    int64_t visits;   // at least so many
    int64_t quick;    // of those, the ones too short to be a background job's period
    // Of those whose end is known, the ones that a timer ended, those that anything else did, and
    // of these the ones that something outside the program did.
    int64_t timed, fed, fed_from_outside;
    int64_t fed_by_servers; // by a thread that waits on clients' sockets
    int64_t seen_until_ns;  // private
    bool is_home;           // homes.c fills it in
};

struct haunts {
    GArray **of_thread; // by thread id: struct haunt; NULL for a thread with no segments
    struct analysis *all;

    GHashTable *spots;            // private
    struct stack_spots *of_stack; // private
    bool *has_clients;            // private
    bool *answers;                // by thread id: it is seen to reply to a request
};

// `segments` has the first layer of each thread's lane, or NULL, by thread id. Linear.
struct haunts *haunts_new(struct analysis *all, GArray *const *segments);
void haunts_free(struct haunts *haunts);
typedef struct haunts Haunts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haunts, haunts_free)

static inline bool segment_is_idle_sleep(const struct segment *segment)
{
    return segment->activity == ACTIVITY_ASLEEP && segment->kind == KIND_IDLE;
}

// Where such a sleep was; NULL if nothing is known of it.
struct spot *haunts_spot(struct haunts *haunts, const struct segment *sleep);

// Whether it mostly comes back there soon, and often has.
bool haunt_is_lively(const struct haunt *haunt);

// Whether little but a timer is seen to end its sleeps there.
bool haunt_is_timed(const struct haunt *haunt);

// Whether a thread that reads from clients may get them there. A lock is handed over by its like.
bool haunt_hands_out_clients(const struct haunt *haunt);
