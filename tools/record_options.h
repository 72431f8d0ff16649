// The command lines of `record` and `watch`.
#pragma once

#include "profiler/options.h"
#include "tools/target_options.h"

struct record_options {
    struct profiler_options profiler;
    struct target_options target; // owns the profiler's
    char *output; // NULL for a recording in memory, which keeps only what watching needs
    bool force;
    int64_t duration_ns;    // 0 for no limit
    int64_t max_bytes;      // likewise
    int64_t keep_ns;        // 0 to keep all detail
    GPtrArray *triggers;    // struct condition
    int64_t trigger_mib;    // how much detail they may keep
    char *metrics;          // NULL for none
    char *capture, *replay; // likewise
    const char *lines;      // where each spike is told; NULL for nowhere
    bool as_json;
    GPtrArray *strings; // owns the text that the rest points to
};

// Errors are STALL_ERROR_USAGE. `options` starts zeroed, and needs clearing on failure too.
bool record_options_parse(struct record_options *options, const struct command *command, int argc,
                          char **argv, GError **error);
bool watch_options_parse(struct record_options *options, const struct command *command, int argc,
                         char **argv, GError **error);

// The longest window of any trigger, or 0.
int64_t record_options_longest_window(const struct record_options *options);

void record_options_clear(struct record_options *options);
typedef struct record_options RecordOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, record_options_clear)
