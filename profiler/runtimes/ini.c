#include "profiler/runtimes/ini.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void entry_clear(void *data)
{
    struct ini_entry *entry = data;
    g_free(entry->key);
    g_free(entry->value);
}

static void group_clear(void *data)
{
    struct ini_group *group = data;
    g_free(group->title);
    g_array_unref(group->entries);
}

static bool add_group(GArray *groups, char *text, int line, GError **error)
{
    if (!g_str_has_suffix(text, "]"))
        return stall_fail(error, STALL_ERROR_INPUT, "a group's line must end with ]");
    text[strlen(text) - 1] = '\0';
    const char *title = g_strstrip(text + 1);
    for (guint i = 0; i < groups->len; i++) {
        const struct ini_group *earlier = &g_array_index(groups, struct ini_group, i);
        if (g_str_equal(earlier->title, title))
            return stall_fail(error, STALL_ERROR_INPUT,
                              "[%s] is on line %d too; merge the two, or name them apart", title,
                              earlier->line);
    }
    struct ini_group group = {g_strdup(title), line,
                              g_array_new(false, false, sizeof(struct ini_entry))};
    g_array_set_clear_func(group.entries, entry_clear);
    g_array_append_val(groups, group);
    return true;
}

// A comment or an empty line adds nothing.
static bool add_entry(GArray *groups, char *text, int line, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *alone = g_strconcat("[line]\n", text, NULL);
    if (!g_key_file_load_from_data(file, alone, strlen(alone), G_KEY_FILE_KEEP_TRANSLATIONS, NULL))
        return stall_fail(error, STALL_ERROR_INPUT,
                          "'%.40s' is not a [group], a key = value or a # comment", text);
    g_auto(GStrv) keys = g_key_file_get_keys(file, "line", NULL, NULL);
    if (!*keys)
        return true;
    if (groups->len == 0)
        return stall_fail(error, STALL_ERROR_INPUT, "it must begin with a [runtime] group");
    const struct ini_group *group = &g_array_index(groups, struct ini_group, groups->len - 1);
    if (ini_value(group, *keys))
        return stall_fail(error, STALL_ERROR_INPUT, "[%s] %s: it is given twice", group->title,
                          *keys);
    struct ini_entry entry = {g_strdup(*keys), g_key_file_get_value(file, "line", *keys, NULL),
                              line};
    g_array_append_val(group->entries, entry);
    return true;
}

GArray *ini_parse(const char *text, size_t size, int *line, GError **error)
{
    *line = 0;
    if (!g_utf8_validate(text, (gssize)size, NULL)) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "it is not UTF-8 text; save it as such");
        return NULL;
    }
    g_autoptr(GString) plain = g_string_new_len(text, (gssize)size);
    g_string_replace(plain, BYTE_ORDER_MARK, "", 0);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", plain->str, G_REGEX_RAW, 0);

    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct ini_group));
    g_array_set_clear_func(groups, group_clear);
    for (char **each = lines; *each; each++) {
        char *content = g_strstrip(*each);
        ++*line;
        if (!(*content == '[' ? add_group : add_entry)(groups, content, *line, error))
            return NULL;
    }
    *line = 0;
    return g_steal_pointer(&groups);
}

const char *ini_value(const struct ini_group *group, const char *key)
{
    for (guint i = 0; i < group->entries->len; i++) {
        const struct ini_entry *entry = &g_array_index(group->entries, struct ini_entry, i);
        if (g_str_equal(entry->key, key))
            return entry->value;
    }
    return NULL;
}

char **ini_split(const char *value)
{
    g_auto(GStrv) parts = g_strsplit(value, ";", -1);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            g_strv_builder_add(list, *part);
    return g_strv_builder_end(list);
}
