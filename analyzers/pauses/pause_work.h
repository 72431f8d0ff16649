// Tells who did the work of a pause. Only attribution uses this.
#pragma once

#include "analyzers/pauses/bystanders.h"
#include "analyzers/pauses/charges.h"

struct pause_work;

// Borrows `bystanders`.
struct pause_work *pause_work_new(struct analysis *analysis, struct bystanders *bystanders);
void pause_work_free(struct pause_work *work);
typedef struct pause_work PauseWork;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PauseWork, pause_work_free)

// Evidence from phases that are too short to divide one by one. Weights are by stack id.
struct pool {
    struct tally *working, *spinning;
    struct tally *sleeping; // of the threads that began the pauses
    int64_t helping_ns;     // the part of `working` that was done by other threads
    int64_t samples;
};

struct pool *pool_new(void);
void pool_free(struct pool *pool);
// A new tally of charges in proportion to which the pool's time is to be divided.
struct tally *pool_weights(const struct pool *pool);

// Each of these takes a part of a stop.

// Adds its evidence to a pool.
void pause_work_pool(struct pause_work *work, const struct stop *stop, struct span part,
                     struct pool *pool);
// Shares each moment of it among the threads at work then. Returns a new tally of charges.
struct tally *pause_work_divide(struct pause_work *work, const struct stop *stop, struct span part);
// The CPU time of the spinning in it.
int64_t pause_work_spin_ns(struct pause_work *work, const struct stop *stop, struct span part);
