// The keys of a runtime file's [runtime] group and of its directives: which there are, what values
// they take, and which fields they fill.
#pragma once

#include "profiler/runtimes/ini.h"
#include "profiler/runtimes/runtime.h"

// The first words of the directives' groups, by enum directive_kind.
extern const char *const directive_names[];

bool keys_set_runtime(struct runtime *runtime, const struct ini_entry *entry, GError **error);
// `directive` is the last of the runtime's.
bool keys_set_directive(const struct runtime *runtime, struct directive *directive,
                        const struct ini_entry *entry, GError **error);

// What the directive lacks, in words, or NULL.
const char *keys_missing(const struct directive *directive);

// Finds `text` among `words`. `allowed` has a bit for each that may be used, or is 0 for all.
bool keys_parse_word(const char *const *words, uint32_t allowed, const char *text, int *index,
                     GError **error);
// Splits a list of names, which is not empty and has no comment after it. NULL on failure.
char **keys_parse_list(const char *text, GError **error);

// These free what the keys have set.
void keys_clear_runtime(struct runtime *runtime);
void keys_clear_directive(struct directive *directive);
