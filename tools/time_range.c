#include "tools/time_range.h"

#include "analyzers/words.h"
#include "tools/command.h"

#include <math.h>

#define DAY_S INT64_C(86400)
#define LAST_WALL_S (INT64_MAX / NS_PER_S - 400 * DAY_S) // so that nothing near it overflows
#define ROUNDING_NS NS_PER_S // reports round a recording's ends outwards, to seconds
#define PAST_MIDNIGHT_NS (3 * 3600 * NS_PER_S) // how far a time of day may reach into another day

// GLib reads ISO 8601 only with a date and seconds, so this finds the parts that were left out.
static const char wall_pattern[] = "^(?:(?<date>\\d{4}-[-W\\d]+|\\d{8}(?=T))(?:[T ]|$))?"
                                   "(?:(?<hour>\\d\\d?)(?(<date>):?|:)(?<minute>\\d\\d)"
                                   "(?::?(?<second>\\d\\d)(?:[.,](?<fraction>\\d+))?)?"
                                   " ?(?<zone>Z|UTC|[-+]\\d\\d(?::?\\d\\d)?)?)?$";

// NULL if the text has no such part.
static char *fetch_part(const GMatchInfo *match, const char *name)
{
    g_autofree char *part = g_match_info_fetch_named(match, name);
    return part && *part ? g_ascii_strup(part, -1) : NULL;
}

static bool parse_wall(struct time_option *option)
{
    g_autoptr(GRegex) regex = g_regex_new(wall_pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, option->text, 0, &match))
        return false;
    g_autofree char *date = fetch_part(match, "date"), *hour = fetch_part(match, "hour");
    g_autofree char *minute = fetch_part(match, "minute"), *second = fetch_part(match, "second");
    g_autofree char *fraction = fetch_part(match, "fraction"), *zone = fetch_part(match, "zone");
    g_autofree char *whole = g_strdup_printf(
        "%sT%s%s:%s:%s%s", date ?: "1970-01-01", hour && !hour[1] ? "0" : "", hour ?: "00",
        minute ?: "00", second ?: "00", zone && *zone != 'U' ? zone : "Z");
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, NULL);
    if (!time)
        return false;

    int64_t offset_s = g_date_time_get_utc_offset(time) / G_TIME_SPAN_SECOND;
    int64_t seconds = CLAMP(g_date_time_to_unix(time) + offset_s, 0, LAST_WALL_S);
    g_autofree char *part = g_strconcat("0.", fraction, NULL);
    option->form = date ? TIME_DATED : TIME_OF_DAY;
    option->ns = seconds * NS_PER_S + llround(g_ascii_strtod(part, NULL) * NS_PER_S);
    option->length_ns = second ? 0 : (hour ? 60 : DAY_S) * NS_PER_S;
    option->utc_offset_s = zone ? offset_s : NONE;
    return true;
}

static bool parse_option(struct time_option *option, const char *name, const char *text,
                         GError **error)
{
    *option = (struct time_option){name, text};
    return !text || command_duration(name, text, &option->ns, NULL) ||
           (*text && parse_wall(option)) ||
           stall_fail(error, STALL_ERROR_USAGE,
                      "%s: '%s' is not a time; give a duration from the start with its unit "
                      "(1.5s), a time of day (14:03:07) or a date and time (2026-01-31T14:03:07)",
                      name, text);
}

bool time_range_parse(struct time_range *range, const char *from, const char *to, const char *at,
                      GError **error)
{
    if (at && (from || to))
        return stall_fail(error, STALL_ERROR_USAGE, "give either --at, or --from and --to");
    if (!parse_option(&range->from, "--from", from, error) ||
        !parse_option(&range->to, "--to", to, error) ||
        !parse_option(&range->at, "--at", at, error))
        return false;
    int64_t least_ns = range->from.form == TIME_FROM_START ? range->from.ns : 0;
    if (to && range->to.form == TIME_FROM_START && range->to.ns <= least_ns)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--to must be later than --from; both count from the recording's start");
    return true;
}

// The recording that times are placed in. They count from its start, unless they are wall times.
struct setting {
    const char *path;
    GTimeZone *zone;
    int64_t length_ns;
    int64_t wall_ns; // of its start; NONE if unknown
};

static int64_t start_wall_ns(const struct header *header)
{
    __int128 wall_ns = (__int128)header->wall_ns + header->start_ns - header->clock_ns;
    __int128 end_ns = wall_ns + header->end_ns - header->start_ns;
    bool is_known = header->wall_ns != NONE && header->clock_ns != NONE && wall_ns >= 0 &&
                    MAX(wall_ns, end_ns) < LAST_WALL_S * NS_PER_S;
    return is_known ? (int64_t)wall_ns : NONE;
}

// In a form that can be given back. Free it with g_free.
static char *spell(const struct setting *setting, int64_t after_ns)
{
    g_autoptr(GDateTime) utc =
        g_date_time_new_from_unix_utc((setting->wall_ns + after_ns) / NS_PER_S);
    g_autoptr(GDateTime) time = g_date_time_to_timezone(utc, setting->zone);
    return g_date_time_format(time, "%FT%T%:z");
}

static int64_t offset_s_at(const struct time_option *option, GTimeZone *zone, int64_t wall_s)
{
    if (option->utc_offset_s != NONE)
        return option->utc_offset_s;
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, wall_s));
}

// Adds each instant at which the clocks showed `shown_ns`: two where they were put back, and none
// where they were put forward.
static void add_instants(const struct time_option *option, const struct setting *setting,
                         int64_t shown_ns, GArray *instants)
{
    int64_t shown_s = shown_ns / NS_PER_S;
    const int64_t offsets_s[] = {offset_s_at(option, setting->zone, shown_s - DAY_S),
                                 offset_s_at(option, setting->zone, shown_s + DAY_S)};
    for (int i = 0; i < (offsets_s[0] == offsets_s[1] ? 1 : 2); i++) {
        int64_t after_ns = shown_ns - offsets_s[i] * NS_PER_S - setting->wall_ns;
        if (offset_s_at(option, setting->zone, shown_s - offsets_s[i]) == offsets_s[i])
            g_array_append_val(instants, after_ns);
    }
}

// How far the time lies outside the recording; 0 if it does not.
static int64_t distance_ns(const struct time_option *option, const struct setting *setting,
                           int64_t after_ns)
{
    int64_t outside_ns =
        after_ns > 0 ? after_ns - setting->length_ns : -after_ns - option->length_ns;
    return outside_ns > ROUNDING_NS ? outside_ns : 0;
}

// Since 1970, by the clocks of the option's zone.
static int64_t day_of(const struct time_option *option, const struct setting *setting,
                      int64_t after_ns)
{
    int64_t wall_s = (setting->wall_ns + after_ns) / NS_PER_S;
    return (wall_s + offset_s_at(option, setting->zone, wall_s)) / DAY_S;
}

// The instants that a wall-clock time may mean, in order.
static GArray *find_instants(const struct time_option *option, const struct setting *setting)
{
    GArray *instants = g_array_new(false, false, sizeof(int64_t));
    if (option->form == TIME_DATED) {
        add_instants(option, setting, option->ns, instants);
        return instants;
    }
    int64_t first = day_of(option, setting, 0), last = day_of(option, setting, setting->length_ns);
    for (int64_t day = first - 1; day <= last + 1; day++) {
        guint count = instants->len;
        add_instants(option, setting, day * DAY_S * NS_PER_S + option->ns, instants);
        if ((day < first || day > last) && instants->len > count &&
            distance_ns(option, setting, g_array_index(instants, int64_t, count)) >
                PAST_MIDNIGHT_NS)
            g_array_set_size(instants, count);
    }
    return instants;
}

static bool fail_twice(const struct time_option *option, const struct setting *setting,
                       int64_t first_ns, int64_t second_ns, GError **error)
{
    g_autofree char *first = spell(setting, first_ns), *second = spell(setting, second_ns);
    return stall_fail(error, STALL_ERROR_USAGE,
                      "%s: %s came round more than once in %s; say which, as in %s or %s",
                      option->name, option->text, setting->path, first, second);
}

// Of several instants in the recording, it takes the first that is later than `since_ns`, unless
// that is NONE.
static bool place_option(const struct time_option *option, const struct setting *setting,
                         int64_t since_ns, int64_t *after_ns, GError **error)
{
    *after_ns = option->ns;
    if (option->form == TIME_FROM_START)
        return true;
    if (setting->wall_ns == NONE)
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "%s: %s does not say when it was made; give a duration from its start, as in 12s",
            option->name, setting->path);
    g_autoptr(GArray) instants = find_instants(option, setting);
    if (instants->len == 0)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "%s: the clocks were put forward over %s; give another time, or its zone",
                          option->name, option->text);

    *after_ns = g_array_index(instants, int64_t, 0);
    for (guint i = 1; i < instants->len; i++) {
        int64_t next_ns = g_array_index(instants, int64_t, i);
        int64_t best = distance_ns(option, setting, *after_ns),
                next = distance_ns(option, setting, next_ns);
        if (best == 0 && next == 0 && since_ns == NONE)
            return fail_twice(option, setting, *after_ns, next_ns, error);
        if (next < best || (next == 0 && *after_ns <= since_ns))
            *after_ns = next_ns;
    }
    return true;
}

static bool fail_outside(const struct time_option *option, const struct setting *setting,
                         GError **error)
{
    if (option->form == TIME_FROM_START)
        return stall_fail(error, STALL_ERROR_USAGE, "%s: %s is only %s long; give an earlier time",
                          option->name, setting->path, words_duration(setting->length_ns).text);
    g_autofree char *start = spell(setting, 0), *end = spell(setting, setting->length_ns);
    return stall_fail(error, STALL_ERROR_USAGE,
                      "%s: %s is outside %s, which runs from %s to %s; give a time in that range",
                      option->name, option->text, setting->path, start, end);
}

static bool place_at(const struct time_option *at, const struct setting *setting, struct span *part,
                     GError **error)
{
    int64_t at_ns;
    if (!place_option(at, setting, NONE, &at_ns, error))
        return false;
    *part = (struct span){at_ns - AROUND_AT_NS, at_ns + at->length_ns + AROUND_AT_NS};
    return (part->start_ns < setting->length_ns && part->end_ns > 0) ||
           fail_outside(at, setting, error);
}

static bool place_ends(const struct time_range *range, const struct setting *setting,
                       struct span *part, GError **error)
{
    const struct time_option *from = &range->from, *to = &range->to;
    *part = (struct span){NONE, INT64_MAX};
    if ((from->text && !place_option(from, setting, NONE, &part->start_ns, error)) ||
        (to->text && !place_option(to, setting, part->start_ns, &part->end_ns, error)))
        return false;
    if (part->start_ns >= setting->length_ns)
        return fail_outside(from, setting, error);
    if (part->end_ns <= 0)
        return fail_outside(to, setting, error);
    if (part->start_ns < part->end_ns)
        return true;
    g_autofree char *start = spell(setting, part->start_ns), *end = spell(setting, part->end_ns);
    return stall_fail(error, STALL_ERROR_USAGE,
                      "--to must be later than --from; in %s they are %s and %s", setting->path,
                      end, start);
}

bool time_range_place(const struct time_range *range, const struct header *header, const char *path,
                      GTimeZone *zone, struct span *span, GError **error)
{
    *span = SPAN_ALL;
    if (!range->from.text && !range->to.text && !range->at.text)
        return true;
    if (header->start_ns == NONE || header->end_ns == NONE)
        return stall_fail(error, STALL_ERROR_USAGE, "%s has no times; leave out %s", path,
                          range->at.text ? "--at" : "--from and --to");
    const struct setting setting = {path, zone,
                                    span_length((struct span){header->start_ns, header->end_ns}),
                                    start_wall_ns(header)};
    struct span part;
    if (!(range->at.text ? place_at(&range->at, &setting, &part, error)
                         : place_ends(range, &setting, &part, error)))
        return false;
    span->start_ns = header->start_ns + MAX(part.start_ns, 0);
    if (part.end_ns < setting.length_ns)
        span->end_ns = header->start_ns + part.end_ns;
    return true;
}
