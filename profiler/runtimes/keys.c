#include "profiler/runtimes/keys.h"

#include "profiler/runtimes/probes/operand.h"
#include "profiler/runtimes/site.h"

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

const char *const directive_names[] = {"pause", "stall",       "cause", "stop",    "processors",
                                       "tasks", "environment", "note",  "release", NULL};
static const char *const protocol_names[] = {"none",        "jvm-attach", "eventpipe",
                                             "beam-memory", "v8-memory",  "cpython-memory",
                                             "go-memory",   NULL};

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
    {"at", IN(CAUSE) | IN(STOP) | IN(PROCESSORS) | IN(RELEASE), SITES, OF_DIRECTIVE(at)},
    {"value", IN(STALL) | IN(CAUSE) | IN(PROCESSORS) | IN(RELEASE), OPERAND, OF_DIRECTIVE(value)},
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
    {"litter", IN(ENVIRONMENT), LIST, OF_DIRECTIVE(temp_files)},
    {"keep-for", IN(ENVIRONMENT), LIST, OF_DIRECTIVE(keep_for)},
    {"unless", IN(ENVIRONMENT) | IN(NOTE), LIST, OF_DIRECTIVE(unless)},
    {"needs", ANY, LIST, OF_DIRECTIVE(needs)},
    {"required-by", IN(PAUSE) | IN(STALL), LIST, OF_DIRECTIVE(required_by)},
    {"fallback-for", ANY, FALLBACK, OF_DIRECTIVE(fallback_for)},
    {NULL},
};

bool keys_parse_word(const char *const *words, uint32_t allowed, const char *text, int *index,
                     GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    for (int i = 0; words[i]; i++) {
        if (allowed && !(allowed >> i & 1))
            continue;
        if (g_str_equal(words[i], text)) {
            *index = i;
            return true;
        }
        g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", words[i]);
    }
    return stall_fail(error, STALL_ERROR_INPUT, "'%s' is not one of %s", text, choices->str);
}

char **keys_parse_list(const char *text, GError **error)
{
    g_auto(GStrv) list = ini_split(text);
    if (list[0] && !strstr(text, " #") && !strstr(text, "\t#"))
        return g_steal_pointer(&list);
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "%s",
                list[0] ? "a comment needs a line of its own" : "it is empty");
    return NULL;
}

static bool check_sites(char **sites, GError **error)
{
    for (char **text = sites; *text; text++) {
        g_auto(Site) site = {0};
        if (!site_parse(*text, &site, error))
            return false;
    }
    return true;
}

static bool find_earlier(const struct runtime *runtime, const char *name,
                         const struct directive **found, GError **error)
{
    const GPtrArray *directives = runtime->directives;
    const struct directive *last = directives->pdata[directives->len - 1];
    g_autofree char *title = g_strconcat(directive_names[last->kind], " ", name, NULL);
    for (guint i = 0; i + 1 < directives->len; i++) {
        const struct directive *earlier = directives->pdata[i];
        if (g_str_equal(earlier->title, title)) {
            *found = earlier;
            return true;
        }
    }
    return stall_fail(error, STALL_ERROR_INPUT, "no group [%s] stands before this one", title);
}

// A file may spell an operand once for each architecture.
static bool choose_operand(const char *text, char **chosen, GError **error)
{
    g_auto(GStrv) spellings = ini_split(text);
    for (char **spelling = spellings; *spelling; spelling++) {
        if (operand_parse(*spelling, NULL, &(struct operand){0})) {
            *chosen = g_strdup(*spelling);
            return true;
        }
    }
    return stall_fail(error, STALL_ERROR_INPUT,
                      "'%s' is not an operand on %s, such as arg0, 4@arg1, %s; put ';' between the "
                      "spellings of several architectures",
                      text, arch.name, operand_examples);
}

static bool parse_value(const struct runtime *runtime, const struct key *key, const char *text,
                        void *field, GError **error)
{
    if (!text[strspn(text, "; \t")])
        return stall_fail(error, STALL_ERROR_INPUT, "it is empty");
    switch (key->type) {
    case OPERAND:
        return choose_operand(text, field, error);
    case TEXT:
        *(char **)field = g_strdup(text);
        return true;
    case LIST:
    case SITES:
        *(char ***)field = keys_parse_list(text, error);
        return *(char ***)field && (key->type == LIST || check_sites(*(char ***)field, error));
    case NUMBER:
        return g_ascii_string_to_signed(text, 10, 0, INT32_MAX, field, error);
    case WORD:
        return keys_parse_word(key->words, key->allowed, text, field, error);
    case REGEX:
        *(GRegex **)field = g_regex_new(text, G_REGEX_RAW, 0, error);
        return *(GRegex **)field;
    case FALLBACK:
        return find_earlier(runtime, text, field, error);
    }
    g_assert_not_reached();
}

static bool set_key(const struct runtime *runtime, const struct ini_entry *entry,
                    const struct key *keys, unsigned group_bit, void *object, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct key *key = keys; key->name; key++) {
        if (!(key->groups & group_bit))
            continue;
        if (g_str_equal(key->name, entry->key))
            return parse_value(runtime, key, entry->value, (char *)object + key->offset, error);
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", key->name);
    }
    return stall_fail(error, STALL_ERROR_INPUT, "no such key; this group takes %s", known->str);
}

bool keys_set_runtime(struct runtime *runtime, const struct ini_entry *entry, GError **error)
{
    return set_key(runtime, entry, runtime_keys, ANY, runtime, error);
}

bool keys_set_directive(const struct runtime *runtime, struct directive *directive,
                        const struct ini_entry *entry, GError **error)
{
    return set_key(runtime, entry, directive_keys, 1U << directive->kind, directive, error);
}

const char *keys_missing(const struct directive *directive)
{
    const struct directive *d = directive;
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
    case DIRECTIVE_RELEASE:
        return d->at && d->value ? NULL : "at and value";
    case DIRECTIVE_NOTE:
        return d->text ? NULL : "text";
    }
    g_assert_not_reached();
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

void keys_clear_runtime(struct runtime *runtime)
{
    clear_fields(runtime_keys, runtime);
}

void keys_clear_directive(struct directive *directive)
{
    clear_fields(directive_keys, directive);
}
