// Which instructions of one binary to probe, and what a hit on each means. Making a plan only reads
// the file.
#pragma once

#include "profiler/runtimes/probes/exits.h"
#include "profiler/runtimes/probes/operand.h"
#include "profiler/runtimes/runtime.h"
#include "profiler/session/budget.h"

// Actions at one instruction are taken in this order.
enum act {
    ACT_LAND, // a call has returned to here
    ACT_BEGIN,
    ACT_CAUSE,
    ACT_STOP,
    ACT_RELEASE,
    ACT_PROCESSORS,
    ACT_SYNC_END,
    ACT_RESTART,
    ACT_AGAIN,
    ACT_END,
};

struct action {
    enum act act;
    const struct directive *directive;
    bool of_sync;       // it bounds the directive's `sync` function, not the pause itself
    bool is_entry;      // it lies where a function has not yet touched the stack
    bool escapes;       // an entry whose call may end where nothing is probed
    struct exit place;  // for an entry or a USDT site, only the address is set
    uint64_t semaphore; // its address, or 0
    bool has_operand;
    struct operand operand;
};

struct probe_plan {
    struct binary *binary;
    GArray *actions;     // struct action
    GPtrArray *in_force; // the directives that apply to this binary
    uint64_t variable;   // the address of the number of processors, or 0
};

struct probe_plan *plan_new(struct binary *binary);
void plan_free(struct probe_plan *plan);

// Adds each directive that the binary has everything for, unless it is a fallback for one that was
// added. A source gets none if one that the binary requires cannot be used. Without `can_probe`,
// the number of processors is not taken from a probe. The runtime must outlive the plan.
void plan_add_runtime(struct probe_plan *plan, const struct runtime *runtime, bool can_probe);

// Adds the entries and ends of `functions` (struct binary_symbol) as the directive's pause or
// stall, or with `of_sync` as its sync phase. What may be data is removed from `functions`. On
// failure nothing is added.
bool plan_add_calls(struct probe_plan *plan, const struct directive *directive, bool of_sync,
                    GArray *functions, GError **error);

// The first directive in force of that kind, or NULL.
const struct directive *plan_find(const struct probe_plan *plan, enum directive_kind kind);

// Its actions (struct action) of one tier.
GArray *plan_actions_of(const struct probe_plan *plan, enum tier tier);

// Probes that may fire too often to keep are the first to be shed.
enum tier directive_tier(const struct directive *directive);
// What a pause's or a stall's probes are a source of.
enum source directive_source(const struct directive *directive);
