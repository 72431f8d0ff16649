// Reads a runtime file. Everything that can be checked without a binary is checked here, so that a
// slip in a user's file is an error and not a probe that never fires.
#include "profiler/runtimes/runtime.h"

#include "profiler/runtimes/keys.h"

#define DEFAULT_STACK_BYTES 8192
#define MOST_STACK_BYTES 32768

struct parser {
    struct runtime *runtime;
    const struct ini_group *group;
    int line; // where a fault lies; 0 for the whole file
};

typedef bool entry_parser(struct parser *parser, const struct ini_entry *entry, GError **error);

static bool parse_entries(struct parser *parser, entry_parser *parse, GError **error)
{
    const GArray *entries = parser->group->entries;
    for (guint i = 0; i < entries->len; i++) {
        const struct ini_entry *entry = &g_array_index(entries, struct ini_entry, i);
        if (!parse(parser, entry, error)) {
            parser->line = entry->line;
            g_prefix_error(error, "%s: ", entry->key);
            return false;
        }
    }
    return true;
}

static bool parse_directive_key(struct parser *parser, const struct ini_entry *entry,
                                GError **error)
{
    const GPtrArray *directives = parser->runtime->directives;
    return keys_set_directive(parser->runtime, directives->pdata[directives->len - 1], entry,
                              error);
}

static bool parse_directive(struct parser *parser, enum directive_kind kind, GError **error)
{
    struct directive *directive = g_new(struct directive, 1);
    *directive = (struct directive){.kind = kind, .title = g_strdup(parser->group->title)};
    g_ptr_array_add(parser->runtime->directives, directive);
    if (!parse_entries(parser, parse_directive_key, error))
        return false;
    const char *missing = keys_missing(directive);
    return !missing || stall_fail(error, STALL_ERROR_INPUT, "needs %s", missing);
}

static const char *keep_pattern(struct runtime *runtime, const char *pattern)
{
    return g_str_equal(pattern, "*") ? NULL : g_string_chunk_insert(runtime->strings, pattern);
}

static bool parse_frames_key(struct parser *parser, const struct ini_entry *entry, GError **error)
{
    struct runtime *runtime = parser->runtime;
    g_auto(GStrv) symbols = keys_parse_list(entry->value, error);
    if (!symbols || g_str_equal(entry->key, "modules"))
        return symbols;
    int role;
    if (!keys_parse_word(role_names, 0, entry->key, &role, error))
        return false;
    runtime->roles |= ROLE_BIT(role);
    const char *modules_text = ini_value(parser->group, "modules");
    g_auto(GStrv) modules = ini_split(modules_text ? modules_text : "*");
    for (char **symbol = symbols; *symbol; symbol++) {
        for (char **module = modules; *module; module++) {
            struct frame_rule rule = {runtime->name, role, keep_pattern(runtime, *symbol),
                                      keep_pattern(runtime, *module)};
            g_array_append_val(runtime->rules, rule);
        }
    }
    return true;
}

static bool parse_advice_key(struct parser *parser, const struct ini_entry *entry, GError **error)
{
    static const char *const topics[] = {
        "pause",
        "no-pauses",
        "straggler",
        "straggler.running",
        "straggler.runnable",
        "straggler.asleep",
        "assist",
        "sweep",
        "local-gc",
        "background",
        "fault",
        "runqueue",
        "throttle",
        "convoy",
        "convoy.asleep",
        "convoy.runnable",
        "unexamined",
        NULL,
    };
    struct runtime *runtime = parser->runtime;
    int topic;
    if (!keys_parse_word(topics, 0, entry->key, &topic, error))
        return false;
    if (!*entry->value)
        return stall_fail(error, STALL_ERROR_INPUT, "it is empty");
    struct advice advice = {runtime->name, topics[topic],
                            g_string_chunk_insert(runtime->strings, entry->value)};
    g_array_append_val(runtime->advice, advice);
    return true;
}

static bool parse_head_key(struct parser *parser, const struct ini_entry *entry, GError **error)
{
    return keys_set_runtime(parser->runtime, entry, error);
}

static bool parse_head(struct parser *parser, GError **error)
{
    const struct runtime *runtime = parser->runtime;
    if (!parse_entries(parser, parse_head_key, error))
        return false;
    if (!runtime->name || !g_regex_match_simple("^[\\w.+-]{1,32}$", runtime->name, G_REGEX_RAW, 0))
        return stall_fail(error, STALL_ERROR_INPUT, "needs a name of one short word");
    if (runtime->stack_bytes > MOST_STACK_BYTES || runtime->stack_bytes % 8)
        return stall_fail(error, STALL_ERROR_INPUT, "stack-bytes: give a multiple of 8 up to %d",
                          MOST_STACK_BYTES);
    return true;
}

static bool parse_group(struct parser *parser, GError **error)
{
    const struct ini_group *group = parser->group;
    g_autofree char *word = g_strndup(group->title, strcspn(group->title, " "));
    int kind = names_find(directive_names, word);
    if (kind >= 0)
        return parse_directive(parser, kind, error);
    if (g_str_equal(word, "frames"))
        return parse_entries(parser, parse_frames_key, error);
    if (g_str_equal(group->title, "advice"))
        return parse_entries(parser, parse_advice_key, error);
    if (g_str_equal(group->title, "runtime"))
        return parse_head(parser, error);
    g_autofree char *kinds = g_strjoinv(", ", (char **)directive_names);
    return stall_fail(error, STALL_ERROR_INPUT, "is no group; use runtime, frames, advice, %s",
                      kinds);
}

static bool parse_file(struct parser *parser, const char *text, size_t size, GError **error)
{
    g_autoptr(GArray) groups = ini_parse(text, size, &parser->line, error);
    if (!groups)
        return false;
    if (groups->len == 0 ||
        !g_str_equal(g_array_index(groups, struct ini_group, 0).title, "runtime"))
        return stall_fail(error, STALL_ERROR_INPUT, "it must begin with a [runtime] group");
    for (guint i = 0; i < groups->len; i++) {
        parser->group = &g_array_index(groups, struct ini_group, i);
        parser->line = parser->group->line;
        if (!parse_group(parser, error)) {
            g_prefix_error(error, "[%s] ", parser->group->title);
            return false;
        }
    }
    return true;
}

static void directive_free(void *data)
{
    struct directive *directive = data;
    keys_clear_directive(directive);
    g_free(directive->title);
    g_free(directive);
}

struct runtime *runtime_parse(const char *source, const char *text, size_t size, GError **error)
{
    g_autoptr(Runtime) runtime = g_new(struct runtime, 1);
    *runtime = (struct runtime){
        .stack_bytes = DEFAULT_STACK_BYTES,
        .directives = g_ptr_array_new_with_free_func(directive_free),
        .rules = g_array_new(false, false, sizeof(struct frame_rule)),
        .advice = g_array_new(false, false, sizeof(struct advice)),
        .strings = g_string_chunk_new(1024),
    };
    g_autoptr(GError) cause = NULL;
    struct parser parser = {runtime};
    if (parse_file(&parser, text, size, &cause))
        return g_steal_pointer(&runtime);
    g_autofree char *line = parser.line ? g_strdup_printf(":%d", parser.line) : g_strdup("");
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "runtime file %s%s: %s", source, line,
                cause->message);
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    keys_clear_runtime(runtime);
    g_ptr_array_unref(runtime->directives);
    g_array_unref(runtime->rules);
    g_array_unref(runtime->advice);
    g_string_chunk_free(runtime->strings);
    g_free(runtime);
}
