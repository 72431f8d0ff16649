#include "tools/render/verdict.h"

#include "tools/render/view.h"

// In a short report later findings get a headline only, so that one screen holds all.
enum { FINDINGS_IN_FULL = 3 };

static bool has_role(const json_t *block, const char *role)
{
    return g_strcmp0(member_text(block, "role"), role) == 0;
}

// One-line blocks of a role stand together, and so does a lone heading with the scope after it.
static bool follows_closely(const json_t *before, const json_t *block)
{
    if (!before)
        return has_role(block, "remark");
    bool is_bare = json_array_size(json_object_get(before, "lines")) == 0;
    if (has_role(block, "scope") && is_bare && !has_role(before, "finding"))
        return true;
    return has_role(before, member_text(block, "role")) &&
           (is_bare || !member_text(before, "heading"));
}

static void print_block(struct text *text, const json_t *block)
{
    const char *heading = member_text(block, "heading"), *more = member_text(block, "more");
    const char *lead = member_text(block, "lead") ? member_text(block, "lead") : "";
    g_autofree char *indent = g_strnfill(heading ? MAX(strlen(lead), 3) : strlen(lead), ' ');
    if (heading)
        text_paragraph(text, STYLE_STRONG, lead, "%s", heading);
    const json_t *lines = json_object_get(block, "lines");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (more)
            text_paragraph(text, STYLE_PLAIN, lead, "%s --only %s shows all.", line, more);
        else
            text_paragraph(text, has_role(block, "warning") ? STYLE_ALERT : STYLE_PLAIN,
                           heading || i ? indent : lead, "%s", line);
    }
}

static char *spell_requests(const json_t *requests)
{
    int64_t count = member_integer(requests, "count");
    if (count <= 0)
        return g_strdup(count == NONE ? "" : ": no request was answered");
    return g_strdup_printf(": %s request%s, p99 %s", words_measure(UNIT_NUMBER, (double)count).text,
                           words_plural(count),
                           words_duration(member_integer(requests, "p99_ns")).text);
}

void verdict_print(struct text *text, const json_t *document)
{
    g_auto(Title) title = view_title(json_object_get(document, "recording"));
    g_autofree char *served = spell_requests(json_object_get(document, "requests"));
    text_heading(text, "%s%s%s%s", title.who, *title.when ? ", " : "", title.when, served);
    struct view_limits limits = {text->rows == SIZE_MAX ? SIZE_MAX : FINDINGS_IN_FULL, text->rows};
    g_autoptr(json_t) blocks = view_verdict(document, limits);
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        if (!follows_closely(i ? json_array_get(blocks, i - 1) : NULL, json_array_get(blocks, i)))
            text_gap(text);
        print_block(text, json_array_get(blocks, i));
    }
}
