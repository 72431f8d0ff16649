// The syntax of a runtime file: [groups] of `key = value` lines, and # comments. GKeyFile reads one
// line at a time: given the whole, it would merge a repeated group, keep one of two keys, and give
// no line numbers. It does not read titles, in which it forbids the brackets of `[pause
// Pool[T].Flush]`.
#pragma once

#include "schema/error.h"

struct ini_entry {
    char *key, *value; // without the space around them
    int line;
};

struct ini_group {
    char *title;
    int line;
    GArray *entries; // struct ini_entry
};

// The groups (struct ini_group) of UTF-8 text, which may have a byte order mark and any kind of
// line ends. On failure `line` is the one at fault, or 0 for the whole.
GArray *ini_parse(const char *text, size_t size, int *line, GError **error);

// The value of a key, or NULL.
const char *ini_value(const struct ini_group *group, const char *key);

// The parts of a value between semicolons, without empty ones.
char **ini_split(const char *value);
