#include "profiler/import/text/xml.h"

#include <string.h>

bool xml_tag_is(const char *at, const char *name)
{
    size_t length = strlen(name);
    return strncmp(at + 1, name, length) == 0 && strchr(" \t/>", at[1 + length]);
}

static void on_start(G_GNUC_UNUSED GMarkupParseContext *context, G_GNUC_UNUSED const char *name,
                     const char **names, const char **values, void *data,
                     G_GNUC_UNUSED GError **error)
{
    struct xml_tag *tag = data;
    tag->names = g_strdupv((char **)names);
    tag->values = g_strdupv((char **)values);
}

static void on_text(G_GNUC_UNUSED GMarkupParseContext *context, const char *text, gsize length,
                    void *data, G_GNUC_UNUSED GError **error)
{
    ((struct xml_tag *)data)->text = g_strndup(text, length);
}

bool xml_tag_parse(const char *at, struct xml_tag *tag)
{
    static const GMarkupParser parser = {.start_element = on_start, .text = on_text};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, tag, NULL);
    // With the next '<', which ends the text, or else a space, which ends an empty element.
    const char *next = strchrnul(at + 1, '<');
    g_autofree char *valid = g_utf8_make_valid(at, next - at);
    if (g_markup_parse_context_parse(context, valid, -1, NULL))
        g_markup_parse_context_parse(context, *next ? "<" : " ", 1, NULL);
    return tag->names != NULL;
}

void xml_tag_clear(struct xml_tag *tag)
{
    g_strfreev(tag->names);
    g_strfreev(tag->values);
    g_free(tag->text);
}

const char *xml_tag_get(const struct xml_tag *tag, const char *name)
{
    for (size_t i = 0; tag->names && tag->names[i]; i++)
        if (g_str_equal(tag->names[i], name))
            return tag->values[i];
    return "";
}
