#include "analyzers/words.h"

#include "analyzers/tally.h"

#include <math.h>

// Just short of a day, so that the two ends never round to one time of day.
#define UNDATED_NS ((24 * 3600 - 2) * NS_PER_S)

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

GDateTime *words_local_time(struct words_clock clock, int64_t time_ns)
{
    // Two sums of nanoseconds could overflow. In microseconds, all are dates that GLib can hold.
    int64_t wall_us = (int64_t)(((__int128)clock.wall_ns + time_ns - clock.origin_ns) / NS_PER_US);
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_local(0);
    return g_date_time_add(epoch, wall_us);
}

struct words_clock words_clock(int64_t origin_ns, int64_t wall_ns, int64_t length_ns)
{
    struct words_clock clock = {origin_ns, origin_ns == NONE ? NONE : wall_ns};
    if (clock.wall_ns == NONE)
        return clock;
    g_autoptr(GDateTime) first = words_local_time(clock, origin_ns);
    g_autoptr(GDateTime) last = g_date_time_add(first, length_ns / NS_PER_US);
    clock.dated = length_ns >= UNDATED_NS ||
                  g_date_time_get_utc_offset(first) != g_date_time_get_utc_offset(last);
    return clock;
}

struct words_clock words_clock_of(const struct header *header)
{
    if (header->start_ns == NONE || header->wall_ns == NONE || header->clock_ns == NONE)
        return words_clock(header->start_ns, NONE, 0);
    return words_clock(header->start_ns, header->wall_ns + (header->start_ns - header->clock_ns),
                       header->end_ns - header->start_ns);
}

static struct words time_of_day(struct words_clock clock, int64_t time_ns, bool with_fraction)
{
    g_autoptr(GDateTime) time = words_local_time(clock, time_ns);
    g_autofree char *second = g_date_time_format(time, clock.dated ? "%FT%T" : "%T");
    g_autofree char *zone = g_date_time_format(time, "%:z");
    char fraction[8] = "";
    if (with_fraction)
        g_snprintf(fraction, sizeof fraction, ".%03d", g_date_time_get_microsecond(time) / 1000);
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%s%s%s", second, fraction, clock.dated ? zone : "");
    return words;
}

struct words words_second(struct words_clock clock, int64_t time_ns)
{
    return time_of_day(clock, time_ns, false);
}

struct words words_instant(struct words_clock clock, int64_t time_ns)
{
    double seconds = ((double)time_ns - (double)clock.origin_ns) / NS_PER_S;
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

struct words words_measure(enum measure_unit unit, double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    if (unit == UNIT_SHARE)
        return words_percent(CLAMP(value, 0, 1));
    if (unit == UNIT_NS)
        return words_duration(llround(CLAMP(value, 0, 1e18)));
    size_t prefix = 0;
    bool is_rate = unit == UNIT_PER_S || unit == UNIT_BYTES_PER_S;
    for (; is_rate && fabs(value) >= 999.5 && prefix + 1 < G_N_ELEMENTS(prefixes); prefix++)
        value /= 1000;
    bool whole = fabs(value) >= 99.95 || (unit != UNIT_CPUS && value == round(value));
    int decimals = whole ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    if (unit == UNIT_NUMBER && !whole && fabs(value) < 0.1)
        decimals = MIN(1 - (int)floor(log10(fabs(value))), 12);
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%.*f%s%s%s", decimals, value,
               unit == UNIT_BYTES_PER_S ? " " : "", prefixes[prefix],
               unit == UNIT_BYTES_PER_S ? "B/s"
               : unit == UNIT_PER_S     ? "/s"
               : unit == UNIT_CPUS      ? " CPUs"
                                        : "");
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
