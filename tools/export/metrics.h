// A live recording's figures in Prometheus's text format, for node_exporter's textfile collector.
// What is unknown is left out, never given as 0.
#pragma once

#include "analyzers/fact.h"
#include "analyzers/summary.h"

struct metrics;

// Every series has the label target="NAME", the file's name less its folder and extension, so that
// several recorders can share a collector.
struct metrics *metrics_new(const char *path);
void metrics_free(struct metrics *metrics);

// Takes in the pauses and requests that ended in `span`, the worst utilization of any process
// there, and the state of memory. Spans do not overlap.
void metrics_add_service(struct metrics *metrics, struct analysis *analysis, struct span span);
// `cause` is that of struct spike, or NULL.
void metrics_add_spike(struct metrics *metrics, int64_t length_ns, const struct fact *cause);
void metrics_add_summary(struct metrics *metrics, const struct summary *summary);

// The latest word on the recording as a whole. NAN is unknown.
struct metrics_state {
    int64_t now_ns;
    double wall_s, lost_records, cost_s, trigger_hits;
    double hang_s; // the age of a spike that goes on, or 0; unknown if spikes cannot be seen
};

// The file's contents. Free them with g_free.
char *metrics_text(const struct metrics *metrics, const struct metrics_state *state);
