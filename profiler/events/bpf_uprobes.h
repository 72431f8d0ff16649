// The recorder's side of profiler/bpf/uprobes.bpf.c: HOOK_UPROBES and HOOK_ANCHOR.
//
// No event of a uprobe is ever opened for a CPU, which would put its breakpoints into every process
// that maps the file.
#pragma once

#include "profiler/events/bpf_objects.h"
#include "profiler/events/perf_events.h"

struct bpf_uprobes;

struct bpf_uprobes *bpf_uprobes_new(struct bpf_objects *objects, struct drain *drain);
// All that was opened has been closed.
void bpf_uprobes_free(struct bpf_uprobes *uprobes);

// Opens the outputs of HOOK_UPROBES. `request` is for the whole machine. Returns what to close it
// by, or NULL. It may block for tens of milliseconds, as may the rest.
struct uprobe_listener *bpf_uprobes_open(struct bpf_uprobes *uprobes, struct perf_events *events,
                                         const struct feed_request *request, GError **error);
void bpf_uprobes_close(struct bpf_uprobes *uprobes, struct uprobe_listener *listener);

// Opens HOOK_ANCHOR. For a thread that has exited it succeeds with no event.
bool bpf_uprobes_anchor(struct bpf_uprobes *uprobes, struct perf_events *events,
                        const struct hook *hook, GError **error);
