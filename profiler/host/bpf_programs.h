// The BPF programs that the kernel has loaded and compiled.
#pragma once

#include <glib.h>

// A line for each of their functions: its start and size in hexadecimal, and its name. Empty or
// NULL without the privilege to ask.
GString *bpf_programs_list(void);
