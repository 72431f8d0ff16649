// A set of probes in one binary: uprobes, or the processor's breakpoints.
#pragma once

#include "profiler/events/tracefs.h"
#include "profiler/runtimes/probes/anchors.h"
#include "profiler/runtimes/probes/plan.h"

struct probes;

// One action's share of a hit.
struct firing {
    const struct action *action;
    struct live_thread *thread;
    int64_t time_ns;
    int64_t since_ns; // when these probes last came on in that process
    // The call that begins or ends here: what runs it, how deep it lies, and its return address.
    uint64_t task, depth, link;
    int64_t value; // of the action's operand
    // Where an interval begins, a second firing brings the stack, before or after the first. It
    // travels apart, so that a flood of stacks loses only stacks. NULL otherwise.
    const struct capture *capture;
};

struct probes_options {
    struct binary *binary;
    const GArray *actions;           // struct action; they are copied
    const struct directive *tasks;   // NULL if a task is a thread
    const struct live_process *only; // for its threads alone, which needs Linux 5.13; or NULL
    enum tier tier;
    uint32_t stack_bytes; // 0 for no stacks
    void (*fired)(void *data, const struct firing *firing);
    // `only` is NULL for all processes. May be NULL.
    void (*toggled)(void *data, const struct live_process *only, enum tier tier, bool on,
                    int64_t time_ns);
    void *data;
};

struct uprobe_means {
    struct tracefs *tracefs;     // NULL if there can be no probes
    struct anchorage *anchorage; // NULL if the feed gives each thread the probes' event
};

// Uprobes.
struct probes *probes_arm(struct session *session, struct uprobe_means means,
                          const struct probes_options *options, GError **error);
// Breakpoints, for actions that breakpoints_choose gave, where the binary has that load bias.
struct probes *probes_arm_breakpoints(struct session *session, const struct probes_options *options,
                                      uint64_t bias, GError **error);
// Replaces `only` by another object for the same pid, and calls `toggled` again if they are on.
void probes_hand_over(struct probes *probes, const struct live_process *only);
// Takes the probes out while the session goes on. It may block for 100 ms.
void probes_disarm(struct probes *probes);
// Their listeners must be closed, by probes_disarm or by the session's end.
void probes_free(struct probes *probes);

// When they came on in a process that maps the binary, or NONE while they are off there or NULL.
int64_t probes_since_ns(const struct probes *probes, const struct live_process *process);
