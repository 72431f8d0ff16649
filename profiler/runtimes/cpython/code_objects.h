// The names, files and lines of CPython's code objects.
#pragma once

#include "profiler/runtimes/cpython/versions.h"

struct code_object {
    // Its raw name is "py::NAME:FILE", as in CPython's own perf map.
    struct source_function function;
    bool is_hidden; // it is the interpreter's own, and no traceback shows it
    // The rest is private.
    int first_line;
    GBytes *lines;
    uint32_t last_position;
    int last_line;
};

// NULL unless the code object of `frame` is still there.
struct code_object *code_object_read(const struct python_version *version, pid_t pid,
                                     const struct python_frame *frame);
void code_object_free(struct code_object *code);

// The line at which `frame` stands; 0 if it has none.
int code_object_line(struct code_object *code, const struct python_version *version, pid_t pid,
                     const struct python_frame *frame);
