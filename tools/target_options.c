#include "tools/target_options.h"

#include "profiler/target/unit.h"

// Spaces and lines divide them too, as in what pidof and pgrep print.
static bool add_pids(GStrvBuilder *words, char *text, GError **error)
{
    g_auto(GStrv) items = g_regex_split_simple("\\s*,\\s*|\\s+", g_strstrip(text), G_REGEX_RAW, 0);
    int64_t pid;
    if (!*items || g_str_has_suffix(text, ","))
        return command_number("-p", text, 1, G_MAXINT32, &pid, error);
    for (char **item = items; *item; item++) {
        if (!command_number("-p", *item, 1, G_MAXINT32, &pid, error))
            return false;
        g_strv_builder_add(words, *item);
    }
    return true;
}

static bool add_words(GStrvBuilder *words, enum selector_kind kind, char *text, GError **error)
{
    if (kind == SELECT_PIDS)
        return add_pids(words, text, error);
    if (!*text)
        return stall_fail(error, STALL_ERROR_USAGE, "%s is empty; give it a %s",
                          selector_option(kind), kind == SELECT_CGROUPS ? "path" : "name");
    g_autofree char *word = kind == SELECT_UNITS ? unit_name(text, error) : g_strdup(text);
    if (word)
        g_strv_builder_add(words, word);
    return word;
}

bool target_options_parse(struct target_options *options, GError **error)
{
    struct selector *selector = &options->selector;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (enum selector_kind kind = SELECT_PIDS; kind < SELECTOR_KINDS; kind++) {
        if (!options->typed[kind])
            continue;
        if (selector->kind != SELECT_NONE)
            return stall_fail(error, STALL_ERROR_USAGE,
                              "give either %s or %s, not both; each may be repeated",
                              selector_option(selector->kind), selector_option(kind));
        selector->kind = kind;
        for (char **text = options->typed[kind]; *text; text++)
            if (!add_words(words, kind, *text, error))
                return false;
    }
    selector->words = g_strv_builder_end(words);
    return true;
}

bool target_options_require(const struct target_options *options, const struct command *command,
                            char **arguments, GError **error)
{
    enum selector_kind kind = options->selector.kind;
    if (kind == SELECT_NONE && !*arguments)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "give -p PID, --name PATTERN, --cgroup PATH, --unit NAME or -- COMMAND; "
                          "see 'stallscope %s --help'",
                          command->name);
    if (kind == SELECT_NONE || !*arguments)
        return true;
    return stall_fail(error, STALL_ERROR_USAGE, "give either %s or -- COMMAND, not both; %s",
                      selector_option(kind),
                      kind == SELECT_PIDS    ? "put commas between several pids"
                      : kind == SELECT_NAMES ? "quote a pattern, lest the shell expand it"
                                             : "repeat the option to name several");
}

void target_options_clear(struct target_options *options)
{
    for (enum selector_kind kind = SELECT_NONE; kind < SELECTOR_KINDS; kind++)
        g_clear_pointer(&options->typed[kind], g_strfreev);
    g_clear_pointer(&options->selector.words, g_strfreev);
}
