// How the user named the processes to attach to.
#pragma once

#include <glib.h>
#include <stdbool.h>

enum selector_kind {
    SELECT_NONE,
    SELECT_PIDS,
    // These also stand for the processes that come to match later:
    SELECT_NAMES,
    SELECT_CGROUPS,
    SELECT_UNITS,
    SELECTOR_KINDS,
};

struct selector {
    enum selector_kind kind;
    char **words; // at least one: pids in decimal, patterns, paths, or units with their suffixes
};

static inline const char *selector_option(enum selector_kind kind)
{
    return (const char *[SELECTOR_KINDS]){"", "-p", "--name", "--cgroup", "--unit"}[kind];
}

// As on a command line: "--unit api.service --unit db.service". Free it with g_free.
static inline char *selector_spell(const struct selector *selector)
{
    GString *text = g_string_new(NULL);
    for (char **word = selector->words; *word; word++)
        g_string_append_printf(text, "%s%s %s", text->len ? " " : "",
                               selector_option(selector->kind), *word);
    return g_string_free(text, false);
}
