// A runtime's flags: those that we add to a launched command's environment, and those that a
// running process is found to have or to lack.
#pragma once

#include "profiler/runtimes/probes/plan.h"

// Carries out an [environment] directive and notes it. False if the command or its environment has
// the setting already, or the variable is one to set and has a value: nothing is ever replaced.
// False too if the command may be unable to write the directive's `litter`.
bool settings_add(const struct directive *directive, char **command, char ***environment,
                  struct writer *writer);

// Whether the process has one of the directive's `keep-for` words, so that its `litter` is
// wanted. For one that has gone, the launched `command` stands in.
bool settings_keep_temp_files(const struct directive *directive, pid_t pid, char **command);

// Writes the plan's [note] directives that hold for the process.
void settings_note(const struct probe_plan *plan, const struct process *process,
                   struct writer *writer);

// The number in a variable of the process's environment, or 0.
int64_t settings_number(pid_t pid, const char *variable);
