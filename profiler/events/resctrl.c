#include "profiler/events/resctrl.h"

#include "profiler/host/files.h"

#include <unistd.h>

static void clear_group(void *data)
{
    struct resctrl_group *group = data;
    g_free(group->name);
    g_strfreev(group->files);
}

// Adds the groups whose folders match `pattern`, under `root`.
static void add_groups(GArray *groups, const char *root, const char *pattern, bool is_control)
{
    g_autofree char *whole = g_strconcat(root, pattern, "/mon_data", NULL);
    g_auto(GStrv) folders = host_glob(whole);
    for (char **folder = folders; *folder; folder++) {
        g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
        g_auto(GStrv) caches = host_subfolders(*folder);
        for (char **cache = caches; *cache; cache++) {
            g_autofree char *file = g_build_filename(*folder, *cache, "mbm_total_bytes", NULL);
            if (host_allows(file, R_OK))
                g_ptr_array_add(files, g_steal_pointer(&file));
        }
        if (files->len == 0)
            continue;
        g_ptr_array_add(files, NULL);
        struct resctrl_group group = {g_path_get_dirname(*folder + strlen(root)),
                                      g_strdupv((char **)files->pdata), is_control};
        g_array_append_val(groups, group);
    }
}

GArray *resctrl_groups(const char *sysfs)
{
    GArray *groups = g_array_new(false, false, sizeof(struct resctrl_group));
    g_array_set_clear_func(groups, clear_group);
    g_autofree char *root = g_strconcat(sysfs, "/fs/resctrl", NULL);
    add_groups(groups, root, "", true);
    if (groups->len == 0)
        return groups;
    add_groups(groups, root, "/*", true);
    add_groups(groups, root, "/mon_groups/*", false);
    add_groups(groups, root, "/*/mon_groups/*", false);
    return groups;
}

double resctrl_read_bytes(const struct resctrl_group *group)
{
    double bytes = 0;
    for (char **file = group->files; *file; file++) {
        char text[32]; // a number, or a word such as "Unavailable"
        if (host_read_start(*file, text, sizeof text) <= 0 || !g_ascii_isdigit(*text))
            return -1;
        bytes += (double)g_ascii_strtoull(text, NULL, 10);
    }
    return bytes;
}
