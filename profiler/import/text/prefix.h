// What journald, syslog, Docker and Kubernetes put around a line that a program printed.
#pragma once

#include "schema/rows.h"

struct prefix {
    size_t length;   // where the program's own text begins
    size_t certain;  // how much of that cannot be a table's first column instead
    int64_t wall_ns; // when it was logged; NONE if unknown
    int64_t pid;     // of the program; NONE if unknown
    bool continues;  // the rest of the text is on the next line
    char stream[96]; // tells programs that share a log apart; may be empty
};

// Describes the prefix of `text`. A line that is wrapped in JSON is replaced with its message.
void prefix_read(GString *text, struct prefix *prefix);
