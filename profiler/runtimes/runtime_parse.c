// Reads a runtime file. Everything that can be checked without a binary is checked here, so that a
// slip in a user's file is an error and not a probe that never fires.
#include "profiler/runtimes/runtime.h"

#include "profiler/runtimes/operand.h"

#define DEFAULT_STACK_BYTES 8192
#define MOST_STACK_BYTES 32768

enum type { TEXT, LIST, SITES, OPERAND, NUMBER, WORD, REGEX, FALLBACK };

struct key {
    const char *name;
    unsigned groups; // IN(kind) for each kind of directive that may have it
    enum type type;
    size_t offset;
    const char *const *words; // for a WORD: its enum's names
    uint32_t allowed;         // and a bit for each that may be used; 0 for all
};

#define IN(kind) (1U << DIRECTIVE_##kind)
#define ANY (~0U)
#define OF_DIRECTIVE(field) offsetof(struct directive, field)
#define OF_RUNTIME(field) offsetof(struct runtime, field)

static const char *const directive_names[] = {"pause", "stall",       "cause", "stop", "processors",
                                              "tasks", "environment", "note",  NULL};
static const char *const protocol_names[] = {"none", "jvm-attach", "eventpipe", NULL};

static const struct key runtime_keys[] = {
    {"name", ANY, TEXT, OF_RUNTIME(name)},
    {"files", ANY, LIST, OF_RUNTIME(files)},
    {"symbols", ANY, LIST, OF_RUNTIME(symbols)},
    {"sections", ANY, LIST, OF_RUNTIME(sections)},
    {"texts", ANY, LIST, OF_RUNTIME(texts)},
    {"launchers", ANY, LIST, OF_RUNTIME(launchers)},
    {"loads", ANY, LIST, OF_RUNTIME(loads)},
    {"unknown", ANY, TEXT, OF_RUNTIME(unknown)},
    {"protocol", ANY, WORD, OF_RUNTIME(protocol), protocol_names},
    {"stack-bytes", ANY, NUMBER, OF_RUNTIME(stack_bytes)},
    {"tiers", ANY, REGEX, OF_RUNTIME(tiers)},
    {NULL},
};

static const struct key directive_keys[] = {
    {"function", IN(PAUSE) | IN(STALL), LIST, OF_DIRECTIVE(function)},
    {"begin", IN(PAUSE) | IN(STALL), SITES, OF_DIRECTIVE(begin)},
    {"end", IN(PAUSE) | IN(STALL), SITES, OF_DIRECTIVE(end)},
    {"sync", IN(PAUSE), LIST, OF_DIRECTIVE(sync)},
    {"sync-end", IN(PAUSE), SITES, OF_DIRECTIVE(sync_end)},
    {"restart", IN(PAUSE), SITES, OF_DIRECTIVE(restart)},
    {"scope", IN(PAUSE), WORD, OF_DIRECTIVE(scope), scope_names},
    {"evidence", IN(PAUSE) | IN(STALL), WORD, OF_DIRECTIVE(evidence), evidence_names,
     1 << EVIDENCE_EXACT | 1 << EVIDENCE_LOWER_BOUND},
    {"kind", IN(STALL), WORD, OF_DIRECTIVE(stall_kind), kind_names,
     1 << KIND_ASSIST | 1 << KIND_SWEEP | 1 << KIND_LOCAL_GC | 1 << KIND_BACKGROUND},
    {"at", IN(CAUSE) | IN(STOP) | IN(PROCESSORS), SITES, OF_DIRECTIVE(at)},
    {"value", IN(STALL) | IN(CAUSE) | IN(PROCESSORS), OPERAND, OF_DIRECTIVE(value)},
    {"idle-bits", IN(STALL), NUMBER, OF_DIRECTIVE(idle_bits)},
    {"string", IN(CAUSE), OPERAND, OF_DIRECTIVE(string)},
    {"names", IN(CAUSE), LIST, OF_DIRECTIVE(names)},
    {"text", IN(CAUSE) | IN(ENVIRONMENT) | IN(NOTE), TEXT, OF_DIRECTIVE(text)},
    {"variable", IN(PROCESSORS), TEXT, OF_DIRECTIVE(variable)},
    {"environment", IN(PROCESSORS), TEXT, OF_DIRECTIVE(environment)},
    {"identity", IN(TASKS), OPERAND, OF_DIRECTIVE(identity)},
    {"stack-top", IN(TASKS), OPERAND, OF_DIRECTIVE(stack_top)},
    {"append", IN(ENVIRONMENT), TEXT, OF_DIRECTIVE(append)},
    {"set", IN(ENVIRONMENT), TEXT, OF_DIRECTIVE(set)},
    {"litter", IN(ENVIRONMENT), LIST, OF_DIRECTIVE(litter)},
    {"unless", IN(ENVIRONMENT) | IN(NOTE), LIST, OF_DIRECTIVE(unless)},
    {"needs", ANY, LIST, OF_DIRECTIVE(needs)},
    {"fallback-for", ANY, FALLBACK, OF_DIRECTIVE(fallback_for)},
    {NULL},
};

// The group that is being read.
struct group {
    GKeyFile *file;
    const char *title;
    struct runtime *runtime;
};

// Backslashes are literal: GKeyFile's escapes would only get in the way of regular expressions.
static char *get_text(const struct group *group, const char *key)
{
    char *text = g_key_file_get_value(group->file, group->title, key, NULL);
    return text ? g_strstrip(text) : NULL;
}

static char **split_list(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ";", -1);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            g_strv_builder_add(list, *part);
    return g_strv_builder_end(list);
}

static bool parse_word(const struct key *key, const char *text, int *index, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    for (int i = 0; key->words[i]; i++) {
        if (key->allowed && !(key->allowed >> i & 1))
            continue;
        if (g_str_equal(key->words[i], text)) {
            *index = i;
            return true;
        }
        g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", key->words[i]);
    }
    return stall_fail(error, STALL_ERROR_INPUT, "'%s' is not one of %s", text, choices->str);
}

static bool check_sites(char **sites, GError **error)
{
    static const struct {
        const char *prefix, *pattern, *form;
    } forms[] = {
        {"return:", "return:?*", "return:SYMBOL"},
        {"call:", "call:?* in ?*", "call:SYMBOL in SYMBOL"},
        {"usdt:", "usdt:?*:?*", "usdt:PROVIDER:NAME"},
    };
    for (char **site = sites; *site; site++)
        for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
            if (g_str_has_prefix(*site, forms[i].prefix) &&
                !g_pattern_match_simple(forms[i].pattern, *site))
                return stall_fail(error, STALL_ERROR_INPUT, "'%s' is not %s", *site, forms[i].form);
    return true;
}

static bool find_earlier(const struct group *group, const char *name,
                         const struct directive **found, GError **error)
{
    g_autofree char *title =
        g_strdup_printf("%.*s %s", (int)strcspn(group->title, " "), group->title, name);
    const GPtrArray *directives = group->runtime->directives;
    for (guint i = 0; i + 1 < directives->len; i++) {
        const struct directive *earlier = directives->pdata[i];
        if (g_str_equal(earlier->title, title)) {
            *found = earlier;
            return true;
        }
    }
    return stall_fail(error, STALL_ERROR_INPUT, "no group [%s] stands before this one", title);
}

static bool parse_value(const struct group *group, const struct key *key, const char *text,
                        void *field, GError **error)
{
    struct operand operand;
    if (!text[strspn(text, "; \t")])
        return stall_fail(error, STALL_ERROR_INPUT, "it is empty");
    switch (key->type) {
    case OPERAND:
        if (!operand_parse(text, NULL, &operand))
            return stall_fail(error, STALL_ERROR_INPUT,
                              "'%s' is not an operand, such as arg0, 4@arg1, %%eax or 8(%%rdi)",
                              text);
        G_GNUC_FALLTHROUGH;
    case TEXT:
        *(char **)field = g_strdup(text);
        return true;
    case LIST:
    case SITES:
        *(char ***)field = split_list(text);
        return key->type == LIST || check_sites(*(char ***)field, error);
    case NUMBER:
        return g_ascii_string_to_signed(text, 10, 0, INT32_MAX, field, error);
    case WORD:
        return parse_word(key, text, field, error);
    case REGEX:
        *(GRegex **)field = g_regex_new(text, G_REGEX_RAW, 0, error);
        return *(GRegex **)field;
    case FALLBACK:
        return find_earlier(group, text, field, error);
    }
    g_assert_not_reached();
}

static bool parse_key(const struct group *group, const char *name, const struct key *keys,
                      unsigned group_bit, void *object, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct key *key = keys; key->name; key++) {
        if (!(key->groups & group_bit))
            continue;
        if (g_str_equal(key->name, name)) {
            g_autofree char *text = get_text(group, name);
            return parse_value(group, key, text, (char *)object + key->offset, error);
        }
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", key->name);
    }
    return stall_fail(error, STALL_ERROR_INPUT, "no such key; this group takes %s", known->str);
}

// GKeyFile lists a repeated key twice, and keeps only the last of its values.
static char **get_keys(const struct group *group, GError **error)
{
    g_auto(GStrv) names = g_key_file_get_keys(group->file, group->title, NULL, NULL);
    for (char **name = names; *name; name++) {
        if (g_strv_contains((const char *const *)name + 1, *name)) {
            g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "%s: it is given twice", *name);
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

static bool parse_keys(const struct group *group, const struct key *keys, unsigned group_bit,
                       void *object, GError **error)
{
    g_auto(GStrv) names = get_keys(group, error);
    for (char **name = names; name && *name; name++) {
        if (!parse_key(group, *name, keys, group_bit, object, error)) {
            g_prefix_error(error, "%s: ", *name);
            return false;
        }
    }
    return names;
}

// What the directive lacks, or NULL.
static const char *missing_keys(const struct directive *d)
{
    bool bounded = d->function ? !d->begin && !d->end : d->begin && d->end;
    switch (d->kind) {
    case DIRECTIVE_STALL:
        if (d->stall_kind == KIND_STW)
            return "kind";
        if (!d->value != !d->idle_bits)
            return "both value and idle-bits, or neither";
        G_GNUC_FALLTHROUGH;
    case DIRECTIVE_PAUSE:
        return bounded ? NULL : "either function, or begin and end";
    case DIRECTIVE_CAUSE:
        return d->at && (d->string ? !d->value : d->text || (d->names && d->value))
                   ? NULL
                   : "at, and either text, or value and names, or string";
    case DIRECTIVE_STOP:
        return d->at ? NULL : "at";
    case DIRECTIVE_PROCESSORS:
        return !!d->variable + !!d->environment + !!d->at == 1 && !d->at == !d->value
                   ? NULL
                   : "either variable, or environment, or at and value";
    case DIRECTIVE_TASKS:
        return d->identity && d->stack_top ? NULL : "identity and stack-top";
    case DIRECTIVE_ENVIRONMENT:
        return d->text && !d->append != !d->set ? NULL : "text, and either append or set";
    case DIRECTIVE_NOTE:
        return d->text ? NULL : "text";
    }
    g_assert_not_reached();
}

static bool parse_directive(const struct group *group, enum directive_kind kind, GError **error)
{
    struct directive *directive = g_new(struct directive, 1);
    *directive = (struct directive){.kind = kind, .title = g_strdup(group->title)};
    g_ptr_array_add(group->runtime->directives, directive);
    if (!parse_keys(group, directive_keys, 1U << kind, directive, error))
        return false;
    const char *missing = missing_keys(directive);
    return !missing || stall_fail(error, STALL_ERROR_INPUT, "needs %s", missing);
}

static const char *keep_pattern(struct runtime *runtime, const char *pattern)
{
    return g_str_equal(pattern, "*") ? NULL : g_string_chunk_insert(runtime->strings, pattern);
}

static bool parse_frames(const struct group *group, GError **error)
{
    struct runtime *runtime = group->runtime;
    g_autofree char *modules_text = get_text(group, "modules");
    g_auto(GStrv) modules = split_list(modules_text ? modules_text : "*");
    g_auto(GStrv) names = get_keys(group, error);
    for (char **name = names; name && *name; name++) {
        int role;
        if (g_str_equal(*name, "modules"))
            continue;
        if (!parse_word(&(struct key){.words = role_names}, *name, &role, error))
            return false;
        runtime->roles |= ROLE_BIT(role);
        g_autofree char *text = get_text(group, *name);
        g_auto(GStrv) symbols = split_list(text);
        for (char **symbol = symbols; *symbol; symbol++) {
            for (char **module = modules; *module; module++) {
                struct frame_rule rule = {runtime->name, role, keep_pattern(runtime, *symbol),
                                          keep_pattern(runtime, *module)};
                g_array_append_val(runtime->rules, rule);
            }
        }
    }
    return names;
}

static bool parse_advice(const struct group *group, GError **error)
{
    struct runtime *runtime = group->runtime;
    g_auto(GStrv) topics = get_keys(group, error);
    for (char **topic = topics; topic && *topic; topic++) {
        g_autofree char *text = get_text(group, *topic);
        struct advice advice = {runtime->name, g_string_chunk_insert(runtime->strings, *topic),
                                g_string_chunk_insert(runtime->strings, text)};
        g_array_append_val(runtime->advice, advice);
    }
    return topics;
}

static bool parse_head(const struct group *group, GError **error)
{
    const struct runtime *runtime = group->runtime;
    if (!parse_keys(group, runtime_keys, ANY, group->runtime, error))
        return false;
    if (!runtime->name || !g_regex_match_simple("^[\\w.+-]{1,32}$", runtime->name, G_REGEX_RAW, 0))
        return stall_fail(error, STALL_ERROR_INPUT, "needs a name of one short word");
    if (runtime->stack_bytes > MOST_STACK_BYTES || runtime->stack_bytes % 8)
        return stall_fail(error, STALL_ERROR_INPUT, "stack-bytes: give a multiple of 8 up to %d",
                          MOST_STACK_BYTES);
    return true;
}

static bool parse_group(const struct group *group, GError **error)
{
    g_autofree char *word = g_strndup(group->title, strcspn(group->title, " "));
    int kind = names_find(directive_names, word);
    if (kind >= 0)
        return parse_directive(group, kind, error);
    if (g_str_equal(word, "frames"))
        return parse_frames(group, error);
    if (g_str_equal(group->title, "advice"))
        return parse_advice(group, error);
    if (g_str_equal(group->title, "runtime"))
        return parse_head(group, error);
    g_autofree char *kinds = g_strjoinv(", ", (char **)directive_names);
    return stall_fail(error, STALL_ERROR_INPUT, "is no group; use runtime, frames, advice, %s",
                      kinds);
}

static bool parse_file(struct runtime *runtime, const char *text, size_t size, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_utf8_validate(text, (gssize)size, NULL))
        return stall_fail(error, STALL_ERROR_INPUT, "it is not UTF-8 text");
    if (!g_key_file_load_from_data(file, text, size, G_KEY_FILE_KEEP_TRANSLATIONS, error))
        return false;
    g_auto(GStrv) titles = g_key_file_get_groups(file, NULL);
    if (g_strcmp0(titles[0], "runtime") != 0)
        return stall_fail(error, STALL_ERROR_INPUT, "it must begin with a [runtime] group");
    for (char **title = titles; *title; title++) {
        if (!parse_group(&(struct group){file, *title, runtime}, error)) {
            g_prefix_error(error, "[%s] ", *title);
            return false;
        }
    }
    return true;
}

static void clear_fields(const struct key *keys, void *object)
{
    for (const struct key *key = keys; key->name; key++) {
        void *field = (char *)object + key->offset;
        if (key->type == TEXT || key->type == OPERAND)
            g_free(*(char **)field);
        else if (key->type == LIST || key->type == SITES)
            g_strfreev(*(char ***)field);
        else if (key->type == REGEX && *(GRegex **)field)
            g_regex_unref(*(GRegex **)field);
    }
}

static void directive_free(void *data)
{
    struct directive *directive = data;
    clear_fields(directive_keys, directive);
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
    if (parse_file(runtime, text, size, &cause))
        return g_steal_pointer(&runtime);
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "runtime file %s: %s", source,
                cause->message);
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    clear_fields(runtime_keys, runtime);
    g_ptr_array_unref(runtime->directives);
    g_array_unref(runtime->rules);
    g_array_unref(runtime->advice);
    g_string_chunk_free(runtime->strings);
    g_free(runtime);
}
