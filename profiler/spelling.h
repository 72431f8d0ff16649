// How near a mistyped name is to a real one: Levenshtein's distance, ignoring ASCII case.
#pragma once

#include <stddef.h>

// The fewest edits that turn `word` into `name`. Takes time in the product of their lengths.
size_t spelling_distance(const char *word, const char *name);

// The same, into any part of `name`.
size_t spelling_distance_to_part(const char *word, const char *name);
