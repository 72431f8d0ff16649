// The names and lines of Java methods, by the address of HotSpot's Method.
#pragma once

#include "profiler/runtimes/hotspot/vm_layout.h"

struct java_method {
    struct source_function function; // "int java.lang.String.indexOf(int)", as in a perf map
    uint64_t bytecodes, bytecode_count;
};

struct methods;

// `layout` is borrowed.
struct methods *methods_new(const struct vm_layout *layout);
// Frees every method that it has given out.
void methods_free(struct methods *methods);
size_t methods_count(const struct methods *methods);

// NULL if there is no Method at `address`. Classes are unloaded, so what is remembered is checked
// again once it is a second older than `time_ns`.
struct java_method *methods_find(struct methods *methods, uint64_t address, int64_t time_ns);

// The line of a bytecode, by its index; 0 if unknown. Linear in the method's lines.
int methods_line(const struct methods *methods, const struct java_method *method, int64_t index);
