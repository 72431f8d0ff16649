#include "analyzers/words.h"

#include "analyzers/tally.h"

#include <math.h>

static const struct unit {
    const char *name;
    int64_t ns;
    double next; // the figure at which the next unit takes over
} units[] = {
    {"ns", 1, 999.5},       {"us", NS_PER_US, 999.5},      {"ms", NS_PER_MS, 999.5},
    {"s", NS_PER_S, 599.5}, {"min", 60 * NS_PER_S, 179.5}, {"h", 3600 * NS_PER_S, INFINITY},
};

static const struct unit *unit_for(int64_t duration_ns)
{
    const struct unit *unit = units;
    while (fabs((double)duration_ns / unit->ns) >= unit->next)
        unit++;
    return unit;
}

struct words words_duration(int64_t duration_ns)
{
    if (duration_ns == 0)
        return (struct words){"0 ms"};
    const struct unit *unit = unit_for(duration_ns);
    double figure = (double)duration_ns / unit->ns;
    int decimals = unit->ns == 1 || fabs(figure) >= 99.95 ? 0 : fabs(figure) >= 9.995 ? 1 : 2;
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%.*f %s", decimals, figure, unit->name);
    return words;
}

struct words words_window(int64_t window_ns)
{
    const struct unit *unit = unit_for(window_ns);
    while (unit->ns > NS_PER_S && window_ns % unit->ns != 0)
        unit--;
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%g%s", (double)window_ns / unit->ns, unit->name);
    return words;
}

struct words words_instant(int64_t time_ns, int64_t origin_ns)
{
    double seconds = ((double)time_ns - (double)origin_ns) / NS_PER_S;
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%.*f s", seconds < 10 ? 3 : 2, seconds);
    return words;
}

struct words words_percent(double share)
{
    double percent = 100 * share;
    if (percent > 0 && percent < 0.05)
        return (struct words){"<0.1%"};
    if (percent < 100 && percent > 99.9)
        percent = 99.9;
    bool near_an_end = (percent > 0 && percent < 0.95) || (percent > 99.05 && percent < 100);
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%.*f%%", near_an_end, percent);
    return words;
}

const char *words_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

char *words_stack(const struct recording *recording, uint32_t stack_id)
{
    enum { OWN_FRAMES = 3, RUNTIME_FRAMES = 4 };
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_in_user_space(recording, stack_id), symbols);
    const uint32_t *ids = (const uint32_t *)symbols->data;

    guint own = 0;
    while (own < symbols->len && !symbol_is_own(recording, ids[own]))
        own++;
    // Of the runtime's frames, the one that the program called says most.
    bool has_own = own < symbols->len;
    guint first = has_own && own > 0 ? own - 1 : 0;
    guint end = MIN(symbols->len, has_own ? own + OWN_FRAMES : RUNTIME_FRAMES);

    GString *text = g_string_new(NULL);
    for (guint i = first; i < end; i++) {
        // A caller with no name, such as "server+0x40c4c0", would tell the reader nothing.
        if (i > own &&
            (!symbol_is_own(recording, ids[i]) || strstr(recording->symbols[ids[i]].name, "+0x")))
            break;
        g_string_append_printf(text, "%s%s", i > first ? " < " : "",
                               recording->symbols[ids[i]].name);
    }
    return g_string_free(text, false);
}
