#include "analyzers/words.h"

#include "analyzers/tally.h"

#include <float.h>
#include <math.h>

// Just short of a day, so that the two ends never round to one time of day.
#define UNDATED_NS ((24 * 3600 - 2) * NS_PER_S)

// clang-format off
#define THREE_DIGITS(per, suffix, next, whole) \
    {9.995 * (per), per, 2, suffix, whole}, {99.95 * (per), per, 1, suffix, whole}, {(next) * (per), per, 0, suffix}
#define RATE(space, suffix) \
    THREE_DIGITS(1, space suffix, 999.5, true), THREE_DIGITS(1e3, space "k" suffix, 999.5, true), \
    THREE_DIGITS(1e6, space "M" suffix, 999.5, true), THREE_DIGITS(1e9, space "G" suffix, 999.5, true), \
    THREE_DIGITS(1e12, space "T" suffix, INFINITY, true)

const struct words_scale *const words_scales[UNIT_COUNT] = {
    [UNIT_CPUS] = (const struct words_scale[]){THREE_DIGITS(1, " CPUs", INFINITY, false)},
    [UNIT_SHARE] = (const struct words_scale[]){
        {DBL_MIN, 0, 0, "0%"}, {0.0005, 0, 0, "<0.1%"}, {0.0095, 0.01, 1, "%"}, {0.9905, 0.01, 0, "%"},
        {0.999, 0.01, 1, "%"}, {1, 0, 0, "99.9%"}, {INFINITY, 0.01, 0, "%"}},
    [UNIT_PER_S] = (const struct words_scale[]){RATE("", "/s")},
    [UNIT_BYTES_PER_S] = (const struct words_scale[]){RATE(" ", "B/s")},
    [UNIT_NS] = (const struct words_scale[]){
        {0.5, 0, 0, "0 ms"}, {999.5, 1, 0, " ns"}, THREE_DIGITS(1e3, " us", 999.5, false),
        THREE_DIGITS(1e6, " ms", 999.5, false), THREE_DIGITS(1e9, " s", 599.5, false),
        THREE_DIGITS(60e9, " min", 179.5, false), THREE_DIGITS(3600e9, " h", INFINITY, false)},
    [UNIT_NUMBER] = (const struct words_scale[]){
        {1e-4, 1, 7, "", true}, {1e-3, 1, 5, ""}, {1e-2, 1, 4, ""}, {0.1, 1, 3, ""},
        THREE_DIGITS(1, "", INFINITY, true)},
};
// clang-format on

static const struct words_scale *scale_for(enum measure_unit unit, double value)
{
    const struct words_scale *scale = words_scales[unit];
    while (fabs(value) >= scale->below && isfinite(scale->below))
        scale++;
    return scale;
}

static struct words scaled(enum measure_unit unit, double value)
{
    const struct words_scale *scale = scale_for(unit, value);
    struct words words;
    if (scale->per == 0) {
        g_strlcpy(words.text, scale->suffix, sizeof words.text);
        return words;
    }
    double figure = value / scale->per;
    int decimals = scale->whole && figure == round(figure) ? 0 : scale->decimals;
    // printf alone would round halves to the even digit, as JavaScript does not.
    figure = round(figure * pow(10, decimals)) / pow(10, decimals);
    g_snprintf(words.text, sizeof words.text, "%.*f%s", decimals, figure, scale->suffix);
    return words;
}

struct words words_measure(enum measure_unit unit, double value)
{
    return scaled(unit, unit == UNIT_SHARE ? CLAMP(value, 0, 1) : value);
}

struct words words_percent(double share)
{
    return scaled(UNIT_SHARE, share);
}

struct words words_duration(int64_t duration_ns)
{
    return scaled(UNIT_NS, (double)duration_ns);
}

struct words words_window(int64_t window_ns)
{
    const struct words_scale *scale = scale_for(UNIT_NS, (double)MAX(window_ns, 1));
    while (scale->per > NS_PER_S && window_ns % (int64_t)scale->per != 0)
        scale--;
    struct words words;
    g_snprintf(words.text, sizeof words.text, "%g%s", (double)window_ns / scale->per,
               scale->suffix + strlen(" "));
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
                       span_length((struct span){header->start_ns, header->end_ns}));
}

struct words words_time(struct words_clock clock, int64_t time_ns, int decimals)
{
    struct words words;
    if (clock.wall_ns == NONE) {
        double seconds = ((double)time_ns - (double)clock.origin_ns) / NS_PER_S;
        g_snprintf(words.text, sizeof words.text, "%.*f s", decimals, seconds);
        return words;
    }
    g_autoptr(GDateTime) time = words_local_time(clock, time_ns);
    g_autofree char *second = g_date_time_format(time, clock.dated ? "%FT%T" : "%T");
    g_autofree char *fraction = g_date_time_format(time, ".%f");
    g_autofree char *zone = g_date_time_format(time, clock.dated ? "%:z" : "");
    g_snprintf(words.text, sizeof words.text, "%s%.*s%s", second, decimals ? decimals + 1 : 0,
               fraction, zone);
    return words;
}

struct words words_instant(struct words_clock clock, int64_t time_ns)
{
    bool is_far =
        clock.wall_ns == NONE && (double)time_ns - (double)clock.origin_ns >= 10 * NS_PER_S;
    return words_time(clock, time_ns, is_far ? 2 : 3);
}

int64_t words_since_midnight_ns(struct words_clock clock)
{
    if (clock.wall_ns == NONE)
        return 0;
    g_autoptr(GDateTime) time = words_local_time(clock, clock.origin_ns);
    int64_t minutes = 60 * g_date_time_get_hour(time) + g_date_time_get_minute(time);
    return (60 * minutes + g_date_time_get_second(time)) * NS_PER_S + clock.wall_ns % NS_PER_S;
}

const char *words_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static uint32_t module_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->frames[recording->stacks[stack_id].frame_id].module_id;
}

uint32_t words_past_plumbing(const struct recording *recording, uint32_t stack_id)
{
    uint32_t start = stack_id, futex = 0, own = stack_id;
    for (; own && !symbol_is_own(recording, stack_leaf(recording, own));
         own = recording->stacks[own].parent_id) {
        const char *name = recording->symbols[stack_leaf(recording, own)].name;
        if (!recording->stacks[own].parent_id)
            continue;
        if (strstr(name, "futex"))
            futex = own;
        if (own == futex ||
            (own == start && g_str_has_prefix(name + strspn(name, "_"), "schedule")))
            start = recording->stacks[own].parent_id;
    }
    // The frames of one library around the futex are all its means of waiting.
    uint32_t library = module_of(recording, start);
    while (futex && library != module_of(recording, own) && recording->stacks[start].parent_id &&
           module_of(recording, recording->stacks[start].parent_id) == library)
        start = recording->stacks[start].parent_id;
    return futex && start == own ? futex : start;
}

bool words_is_named(const struct recording *recording, uint32_t symbol_id)
{
    const char *name = recording->symbols[symbol_id].name;
    return name[0] != '[' && !strstr(name, "+0x");
}

// Whether a function is on the stack more than once, as an interpreter's entry is.
static bool recurs(const struct recording *recording, const GArray *symbols, guint at)
{
    const uint32_t *ids = (const uint32_t *)symbols->data;
    for (guint i = 0; i < symbols->len; i++)
        if (i != at &&
            recording->symbols[ids[i]].canonical == recording->symbols[ids[at]].canonical)
            return true;
    return false;
}

// Of the runtime's frames inside `own`, the one that the program called says most, unless it is one
// of the stubs by which generated code leaves. Returns `own` where that is a second name for the
// same call.
static guint telling_call(const struct recording *recording, const GArray *symbols, guint own)
{
    const uint32_t *ids = (const uint32_t *)symbols->data;
    if (own == 0 ||
        g_str_has_suffix(recording->symbols[ids[own - 1]].name, recording->symbols[ids[own]].name))
        return own;
    uint32_t module_id = recording->symbols[ids[own]].module_id;
    // Generated code leaves by a stub, unless it calls more of its own kind: its standard library.
    bool is_stub = recording->modules[module_id].kind == MODULE_JIT &&
                   (recording->symbols[ids[own - 1]].module_id != module_id ||
                    !words_is_named(recording, ids[own - 1]));
    guint call = is_stub || recurs(recording, symbols, own - 1) ? 0 : own - 1;
    return is_stub && !words_is_named(recording, ids[call]) ? own : call;
}

guint words_plumbing_count(const struct recording *recording, uint32_t stack_id)
{
    uint32_t start = words_past_plumbing(recording, stack_id);
    guint count = 0;
    for (uint32_t id = stack_id; id != start; id = recording->stacks[id].parent_id)
        count += recording->frames[recording->stacks[id].frame_id].name_count;
    // What a library has inlined into its call is plumbing too.
    if (count > 0 && !symbol_is_own(recording, stack_leaf(recording, start)))
        count += recording->frames[recording->stacks[start].frame_id].name_count - 1;
    return count;
}

// Under a virtual machine that is the program's in its own language, and native code is a library.
static guint innermost_own(const struct recording *recording, const GArray *symbols)
{
    guint native = symbols->len;
    for (guint i = 0; i < symbols->len; i++) {
        uint32_t id = g_array_index(symbols, uint32_t, i);
        if (!symbol_is_own(recording, id))
            continue;
        if (recording->modules[recording->symbols[id].module_id].kind == MODULE_JIT &&
            words_is_named(recording, id))
            return i;
        native = MIN(native, i);
    }
    return native;
}

char *words_stack(const struct recording *recording, uint32_t stack_id)
{
    enum { OWN_FRAMES = 3, RUNTIME_FRAMES = 4 };
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    uint32_t user_id = stack_in_user_space(recording, stack_id);
    recording_stack_symbols(recording, user_id, symbols);
    g_array_remove_range(symbols, 0, words_plumbing_count(recording, user_id));
    const uint32_t *ids = (const uint32_t *)symbols->data;

    guint own = innermost_own(recording, symbols);
    bool has_own = own < symbols->len;
    guint first = has_own ? telling_call(recording, symbols, own) : 0;
    GString *text = g_string_new(recording->symbols[ids[first]].name);
    if (has_own && first + 1 < own)
        g_string_append(text, " < ...");
    guint left = has_own ? OWN_FRAMES - (first == own && words_is_named(recording, ids[own]))
                         : RUNTIME_FRAMES - 1;
    for (guint i = has_own ? MAX(own, first + 1) : 1; i < symbols->len && left > 0; i++) {
        if (has_own && !symbol_is_own(recording, ids[i]))
            break;
        // A function with no name is told only if it is the program's innermost, and has an
        // address.
        bool is_named = words_is_named(recording, ids[i]);
        if (is_named || (i == own && recording->symbols[ids[i]].name[0] != '['))
            g_string_append_printf(text, " < %s", recording->symbols[ids[i]].name);
        left -= is_named;
    }
    return g_string_free(text, false);
}
