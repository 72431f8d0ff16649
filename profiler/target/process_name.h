// Matches a process's name with patterns, in which * is any bytes and ? is one. The kernel keeps
// only the first 15 bytes of a name; the rest is taken from the command line or the program's path.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// `comm` is the kernel's name. False if no process that has it can match. It asks nothing.
bool process_name_may_match(char *const *patterns, const char *comm);

// Whether the process, to which the kernel gives the name `comm`, does.
bool process_name_matches(char *const *patterns, pid_t pid, const char *comm);
