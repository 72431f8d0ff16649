// Makes rows of waits for locks out of two things: looks at who is waiting, and the releases that
// wake them. A look stands for the time from half way since the one before, to half way until the
// next, but releases date the end of a long wait. The holder at a look is whoever next releases
// that lock. Pure.
#pragma once

#include "schema/rows.h"

// What one look saw of one waiter, or of several.
struct sighting {
    uint64_t lock;
    uint64_t identity; // the same at each look for as long as its wait lasts; 0 if it is not known
    uint32_t stack_id;
    uint32_t count;
};

struct mutex_waits;

struct mutex_waits *mutex_waits_new(int64_t start_ns);
void mutex_waits_free(struct mutex_waits *waits);

// The last look's sighting of a waiter, or NULL.
const struct sighting *mutex_waits_recall(const struct mutex_waits *waits, uint64_t identity);

// Takes one look's sightings (struct sighting). Looks come in order.
void mutex_waits_look(struct mutex_waits *waits, int64_t time_ns, const GArray *sightings);

// How long the oldest wait at the last look had lasted; 0 if there was none.
int64_t mutex_waits_longest_ns(const struct mutex_waits *waits);

// Takes the time of a release, and returns whether it is the first after some look that saw the
// lock waited for. Releases come in order, and later than the looks of their time.
bool mutex_waits_see_release(struct mutex_waits *waits, uint64_t lock, int64_t time_ns);
// Takes the stack of such a one. Earlier ones may have been missed before `since_ns`.
void mutex_waits_release(struct mutex_waits *waits, uint64_t lock, int64_t time_ns,
                         int64_t since_ns, uint32_t thread_id, uint32_t stack_id);

// Gives the next row whose releases are all before `horizon_ns`, with no process. False if there is
// none. A wait has a row for each holder, and a long one for each second but its last two. All of
// them have its start, and the weight of their own piece.
bool mutex_waits_take(struct mutex_waits *waits, int64_t horizon_ns, struct lock_wait *row);

// Sets every stack id to 0.
void mutex_waits_forget_stacks(struct mutex_waits *waits);
