// A file that build-aux/embed compiled into the program. An array of them ends with a NULL name.
#pragma once

#include <stddef.h>

struct embedded {
    const char *name; // without its folder
    const char *text; // followed by a NUL
    size_t size;
};
