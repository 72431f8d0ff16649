// The options that name running processes, for every command that takes them.
#pragma once

#include "profiler/selector.h"
#include "tools/command.h"

struct target_options {
    char **typed[SELECTOR_KINDS]; // each use of each option
    struct selector selector;     // after target_options_parse; SELECT_NONE if none was given
};

// clang-format off
#define TARGET_OPTION_ENTRIES(options) \
    {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &(options).typed[SELECT_PIDS], "These running processes", "PID,..."}, \
    {"name", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(options).typed[SELECT_NAMES], "The processes of this name, which may have * and ?", "PATTERN"}, \
    {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(options).typed[SELECT_CGROUPS], "The processes in this cgroup and those below it", "PATH"}, \
    {"unit", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(options).typed[SELECT_UNITS], "The processes of this systemd unit", "NAME"}
// clang-format on

// Fills in `selector`. Errors are STALL_ERROR_USAGE.
bool target_options_parse(struct target_options *options, GError **error);

// After that, fails unless there are either such options or a command to launch, which is
// `arguments` (NULL-terminated, and empty for none).
bool target_options_require(const struct target_options *options, const struct command *command,
                            char **arguments, GError **error);

void target_options_clear(struct target_options *options);
typedef struct target_options TargetOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TargetOptions, target_options_clear)
