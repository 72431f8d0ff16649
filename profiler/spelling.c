#include "profiler/spelling.h"

#include <glib.h>

// `margin` is the cost of each letter of `name` before or after the part that `word` turns into.
static size_t distance(const char *word, const char *name, size_t margin)
{
    size_t length = strlen(name), least = G_MAXSIZE;
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j * margin;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            size_t replace = diagonal + (g_ascii_tolower(*word) != g_ascii_tolower(name[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], row[j + 1]) + 1);
        }
    }
    for (size_t j = 0; j <= length; j++)
        least = MIN(least, row[j] + (length - j) * margin);
    return least;
}

size_t spelling_distance(const char *word, const char *name)
{
    return distance(word, name, 1);
}

size_t spelling_distance_to_part(const char *word, const char *name)
{
    return distance(word, name, 0);
}
