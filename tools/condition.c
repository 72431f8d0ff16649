#include "tools/condition.h"

#include "analyzers/decision.h"
#include "analyzers/wording.h"
#include "tools/command.h"

// "0.5" or "50%".
static bool parse_share(const char *what, const char *text, double *share, GError **error)
{
    char *end;
    *share = g_ascii_strtod(text, &end);
    bool plain = end > text && end == text + strspn(text, "0123456789.");
    *share /= *end == '%' ? 100 : 1;
    if (plain && !end[*end == '%'] && *share <= 1)
        return true;
    return stall_fail(error, STALL_ERROR_USAGE,
                      "%s: '%s' is not a share from 0 to 1, or from 0%% to 100%%", what, text);
}

static bool parse_mmu(struct condition *condition, const char *what, const char *arguments,
                      GError **error)
{
    g_auto(GStrv) parts = g_strsplit(arguments, ",", 2);
    int curve = CURVE_RUNTIME;
    if (!command_duration(what, parts[0], &condition->duration_ns, error) ||
        (parts[1] && !command_choice(what, parts[1], curve_names, &curve, error)))
        return false;
    condition->curve = curve;
    return condition->duration_ns > 0 ||
           stall_fail(error, STALL_ERROR_USAGE, "%s: a window must be longer than 0", what);
}

// `bare` has no spaces.
static bool parse(struct condition *condition, const char *what, const char *bare, GError **error)
{
    if (g_str_equal(bare, "memory")) {
        condition->of = CONDITION_MEMORY;
        return true;
    }
    g_autoptr(GRegex) form =
        g_regex_new("^(?:(spike|pause|convoy)>|mmu\\(([^()]+)\\)<)(=?)(.+)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, bare, 0, &match))
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "%s: '%s' is not a condition; write, in quotes, 'spike>50ms', 'pause>50ms', "
            "'mmu(100ms)<0.5', 'mmu(10ms,stw)<0.5', 'convoy>20%%' or 'memory'",
            what, condition->text);
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const char *subject = parts[1], *arguments = parts[2], *limit = parts[4];
    condition->or_equal = *parts[3];
    if (g_str_equal(subject, "pause") || g_str_equal(subject, "spike")) {
        condition->of = *subject == 'p' ? CONDITION_PAUSE : CONDITION_SPIKE;
        return command_duration(what, limit, &condition->duration_ns, error);
    }
    condition->of = *subject ? CONDITION_CONVOY : CONDITION_MMU;
    return (*subject || parse_mmu(condition, what, arguments, error)) &&
           parse_share(what, limit, &condition->share, error);
}

struct condition *condition_parse(const char *what, const char *text, GError **error)
{
    g_autoptr(Condition) condition = g_new0(struct condition, 1);
    condition->text = g_strdup(text);
    g_autoptr(GString) bare = g_string_new(text);
    g_string_replace(bare, " ", "", 0);
    return parse(condition, what, bare->str, error) ? g_steal_pointer(&condition) : NULL;
}

void condition_free(struct condition *condition)
{
    if (condition)
        g_free(condition->text);
    g_free(condition);
}

const char *condition_text(const struct condition *condition)
{
    return condition->text;
}

int64_t condition_window_ns(const struct condition *condition)
{
    return condition->of == CONDITION_MMU ? condition->duration_ns : 0;
}

char *condition_reason(const struct recording *recording, const struct decision *decision)
{
    g_auto(Wording) wording = wording_of(recording, decision->process_id, decision->reason);
    // Why something was not examined is a sentence.
    if (wording.advice)
        return g_strdup_printf("%c%.*s", g_ascii_tolower(*wording.advice),
                               (int)strlen(wording.advice) - 2, wording.advice + 1);
    int64_t pid = recording->processes[decision->process_id].pid;
    return pid == NONE ? g_steal_pointer(&wording.headline)
                       : g_strdup_printf("process %" G_GINT64_FORMAT ": %s", pid, wording.headline);
}
