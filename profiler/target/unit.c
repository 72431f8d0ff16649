#include "profiler/target/unit.h"

#include "profiler/host/files.h"

static bool has_any_suffix(const char *text, const char *const *suffixes)
{
    while (*suffixes && !g_str_has_suffix(text, *suffixes))
        suffixes++;
    return *suffixes;
}

static bool check_name(const char *text, const char *name, GError **error)
{
    static const char *const without_processes[] = {".target", ".timer",     ".path",
                                                    ".device", ".automount", NULL};
    if (strchr(text, '/'))
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--unit: '%s' is a path; give a unit's name, or use --cgroup", text);
    if (strpbrk(text, "*?["))
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "--unit: '%s' is a pattern; give --unit for each unit, or name their slice", text);
    if (has_any_suffix(text, without_processes))
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--unit: '%s' has no processes; name the service that it starts", text);
    const char *suffix = strrchr(name, '.');
    if (suffix == name || *name == '@')
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--unit: '%s' is not a unit's name; see 'systemctl list-units'", text);
    return strchr(name, '@') != suffix - 1 ||
           stall_fail(error, STALL_ERROR_USAGE,
                      "--unit: '%s' is a template; name an instance, as in %.*smain", text,
                      (int)(suffix - name), name);
}

char *unit_name(const char *text, GError **error)
{
    static const char *const suffixes[] = {".service", ".scope", ".slice", ".socket",
                                           ".mount",   ".swap",  NULL};
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ":-_.\\@";
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = text; *at; at++)
        if (strchr(plain, *at))
            g_string_append_c(name, *at);
        else
            g_string_append_printf(name, "\\x%02x", (unsigned char)*at);
    if (!has_any_suffix(text, suffixes))
        g_string_append(name, ".service");
    return check_name(text, name->str, error) ? g_string_free(g_steal_pointer(&name), false) : NULL;
}

// A unit's Slice= may be any, and a template has one of its own, so all are searched. Other units
// are not: what lies in them is theirs, such as a container's own systemd.
char *unit_find(const char *manager, const char *name)
{
    g_autoptr(GPtrArray) slices = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(slices, g_strdup(manager));
    for (guint i = 0; i < slices->len; i++) {
        g_auto(GStrv) folders = host_subfolders(slices->pdata[i]);
        for (char **folder = folders; *folder; folder++) {
            // systemd puts _ before a name that the kernel might want, such as cpu.service.
            if (g_str_equal(*folder + (**folder == '_'), name))
                return g_build_filename(slices->pdata[i], *folder, NULL);
            if (g_str_has_suffix(*folder, ".slice"))
                g_ptr_array_add(slices, g_build_filename(slices->pdata[i], *folder, NULL));
        }
    }
    return NULL;
}
