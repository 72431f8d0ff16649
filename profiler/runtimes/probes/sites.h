// The instructions that a set of probes lies on, and what a hit on each has to bring back.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/events/tracefs.h"
#include "profiler/runtimes/probes/plan.h"

enum field {
    FIELD_SITE, // its index
    FIELD_PC,
    FIELD_SP,
    FIELD_LINK,
    FIELD_FLAGS,
    FIELD_TASK,
    FIELD_TOP,
    FIELD_VALUE0, // the operands of its actions, in their order
    FIELD_VALUE1,
    FIELD_BEGINS, // 1 if a stack is wanted
    FIELD_COUNT,
};
#define SITE_VALUES (FIELD_VALUE1 - FIELD_VALUE0 + 1)

struct site {
    uint64_t address;
    const struct action *actions; // in the order in which they are taken
    size_t action_count;
    const char *fetches[FIELD_COUNT]; // as an operand's; NULL for 0
    // After sites_place: which of the words of its place a field is, plus 1; or 0.
    uint8_t words[FIELD_COUNT];
};

struct sites {
    GArray *all; // struct site, by address
    GArray *actions;
    struct operand identity, top;
    struct tracefs_field layout[FIELD_COUNT]; // after sites_define
    GArray *places, *beginnings;              // struct uprobe_place, after sites_place
};

// `actions` (struct action) are copied. `tasks` is NULL if a task is a thread.
struct sites *sites_new(const GArray *actions, const struct directive *tasks);
void sites_free(struct sites *sites);

bool action_wants_stack(const struct action *action);

// Defines one tracepoint for all, and returns its name.
const char *sites_define(struct sites *sites, struct tracefs *tracefs, struct binary *binary,
                         GError **error);
// Reads a hit of it. NULL if the hit is malformed.
const struct site *sites_read_tracepoint(const struct sites *sites, const struct hit *hit,
                                         uint64_t *fields);

// Lists what HOOK_UPROBES has to read: at all of them, and at those that want a stack.
bool sites_place(struct sites *sites, GError **error);
// Reads a hit of that hook in `space`. NULL if it is at no site.
const struct site *sites_read_place(const struct sites *sites, const struct space *space,
                                    const struct hit *hit, uint64_t *fields);

// Reads a hit from its registers and its copy of the stack. Returns how many of the values it got.
unsigned site_read_capture(const struct site *site, const struct capture *capture,
                           uint64_t *fields);
