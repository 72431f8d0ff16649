#include "profiler/runtimes/site.h"

#define CALLER_MARK " in "

bool site_parse(const char *text, struct site *site, GError **error)
{
    static const struct {
        enum site_kind kind;
        const char *prefix, *rest, *form;
    } forms[] = {
        {SITE_RETURN, "return:", "?*", "return:SYMBOL"},
        {SITE_CALL, "call:", "?*" CALLER_MARK "?*", "call:SYMBOL in SYMBOL"},
        {SITE_USDT, "usdt:", "?*:?*", "usdt:PROVIDER:NAME"},
        {SITE_ENTRY, "", "*"},
    };
    size_t i = 0;
    while (!g_str_has_prefix(text, forms[i].prefix))
        i++;
    const char *rest = text + strlen(forms[i].prefix);
    if (!g_pattern_match_simple(forms[i].rest, rest))
        return stall_fail(error, STALL_ERROR_INPUT, "'%s' is not %s", text, forms[i].form);
    site->kind = forms[i].kind;
    const char *mark = site->kind == SITE_CALL ? strstr(rest, CALLER_MARK) : NULL;
    site->name = mark ? g_strndup(rest, mark - rest) : g_strdup(rest);
    site->caller = mark ? g_strdup(mark + strlen(CALLER_MARK)) : NULL;
    return true;
}

void site_clear(struct site *site)
{
    g_free(site->name);
    g_free(site->caller);
}
