#include "tools/label.h"

#include <glib.h>

char *label_for(char *const *paths, size_t count, size_t index)
{
    g_autofree char *name = g_path_get_basename(paths[index]);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *other = g_path_get_basename(paths[i]);
        if (i != index && g_str_equal(name, other))
            return g_strdup(paths[index]);
    }
    return g_steal_pointer(&name);
}
