#include "profiler/import/text/date.h"

#include "profiler/import/text/scan.h"

#include <math.h>
#include <time.h>

enum { EPOCH_JULIAN_DAY = 719163 };

enum order { ORDER_CERTAIN, ORDER_MONTH_DAY, ORDER_DAY_MONTH };

// For strptime; the first that fits is taken.
struct spelling {
    const char *format;
    enum order order;
};

static const struct spelling in_numbers[] = {{"%Y-%m-%d"},
                                             {"%Y/%m/%d"},
                                             {"%Y.%m.%d"},
                                             {"%d.%m.%Y"},
                                             {"%m/%d/%Y", ORDER_MONTH_DAY},
                                             {"%m-%d-%Y", ORDER_MONTH_DAY},
                                             {"%d/%m/%Y", ORDER_DAY_MONTH},
                                             {"%d-%m-%Y", ORDER_DAY_MONTH},
                                             {NULL}};

// "%bt" is for "Sept".
static const struct spelling with_name[] = {
    {"%b %d"},       {"%b. %d"},    {"%bt %d"},     {"%bt. %d"},   {"%Y-%b-%d"},   {"%Y/%b/%d"},
    {"%Y.%b.%d"},    {"%d %b %Y"},  {"%d-%b-%Y"},   {"%d/%b/%Y"},  {"%d.%b.%Y"},   {"%d %b, %Y"},
    {"%d %b. %Y"},   {"%d. %b %Y"}, {"%d. %b. %Y"}, {"%d %bt %Y"}, {"%d %bt, %Y"}, {"%d %bt. %Y"},
    {"%d. %bt. %Y"}, {"%d-%bt-%Y"}, {NULL}};

static bool scan_format(const char **at, const char *format, struct tm *fields)
{
    const char *end = strptime(*at, format, fields);
    if (!end || g_ascii_isdigit(*end))
        return false;
    *at = end;
    return true;
}

// `next` is where it would begin.
static void scan_late_year(const char **at, const char *next, struct date *date)
{
    struct tm fields = {0};
    if (!date->year && strspn(next, DIGITS) == 4 && scan_format(&next, "%Y", &fields)) {
        date->year = fields.tm_year + 1900;
        *at = next;
    }
}

static bool scan_spelling(const char **at, const struct spelling *spelling, struct date *date)
{
    const char *next = *at;
    struct tm fields = {.tm_year = -1900};
    if (!scan_format(&next, spelling->format, &fields))
        return false;
    // strptime takes any number for a year, but neither 1.2.3 nor 31-01-24 begins or ends with one.
    int year = fields.tm_year + 1900;
    if (year < 1000 && strchr(spelling->format, 'Y')) {
        if (!g_str_has_suffix(spelling->format, "Y") || !g_ascii_isdigit(next[-2]) ||
            g_ascii_isdigit(next[-3]))
            return false;
        year += 2000;
    }
    int month = fields.tm_mon + 1, day = fields.tm_mday;
    *date = spelling->order == ORDER_DAY_MONTH ? (struct date){year, day, month}
                                               : (struct date){year, month, day};
    date->either_order = spelling->order != ORDER_CERTAIN;
    *at = next;
    return true;
}

// strptime is slow to look for a name, so that is done once. It also keeps out "mar3".
static bool names_month(const char *text)
{
    text += strspn(text, DIGITS " -/.");
    return g_ascii_isalpha(*text) && scan_format(&text, "%b", &(struct tm){0});
}

static bool scan_day(const char **at, const struct spelling *spellings, struct date *date)
{
    for (; g_ascii_isalnum(**at) && spellings->format; spellings++)
        if (scan_spelling(at, spellings, date))
            return true;
    return false;
}

static void scan_half_of_day(const char **at, int *hour)
{
    const char *next = *at;
    if (!scan_text(&next, " "))
        scan_text(&next, "\u202f");
    bool after_noon = g_ascii_toupper(*next) == 'P';
    if (*hour <= 12 && scan_format(&next, "%p", &(struct tm){0}) && !g_ascii_isalpha(*next)) {
        *hour = *hour % 12 + (after_noon ? 12 : 0);
        *at = next;
    }
}

static void scan_zone(const char **at, struct date *date)
{
    const char *next = *at + (**at == ' ');
    const struct zone *zone = zone_scan(&next);
    if (zone) {
        *at = next;
        date->doubtful_zone = zone->meanings ? zone : NULL;
        date->offset_ns = zone->offset_minutes * NS_PER_S * 60;
    }
    date->has_zone = zone ? !zone->meanings : scan_text(at, "Z");
    struct tm fields = {0};
    if ((*next == '+' || *next == '-') && scan_format(&next, "%z", &fields) &&
        labs(fields.tm_gmtoff) < 15L * 3600) {
        date->has_zone = true;
        date->doubtful_zone = NULL;
        date->offset_ns = fields.tm_gmtoff * NS_PER_S;
        *at = next - (next[-1] == ':'); // which strptime takes even with no minutes after it
        next = *at;
        if (scan_text(&next, " ") && zone_scan(&next)) // as Go prints it: "-0800 PST"
            *at = next;
    }
}

static bool scan_time(const char **at, struct date *date)
{
    const char *next = *at;
    struct tm fields = {0};
    int64_t second_ns = 0;
    if (!g_ascii_isdigit(*next) || !scan_format(&next, "%H:%M", &fields) ||
        !g_ascii_isdigit(next[-2]) || next[-3] != ':')
        return false;
    if (next[0] == ':' && g_ascii_isdigit(next[1])) { // strptime knows no fractions
        next++;
        if (!scan_decimal(&next, NS_PER_S, &second_ns) || second_ns >= 61 * NS_PER_S)
            return false;
    }
    scan_half_of_day(&next, &fields.tm_hour);
    scan_zone(&next, date);
    date->has_time = true;
    date->time_ns = (fields.tm_hour * 60 + fields.tm_min) * 60 * NS_PER_S + second_ns;
    *at = next;
    return true;
}

bool date_scan(const char **at, struct date *date)
{
    *date = (struct date){0};
    if (scan_time(at, date))
        return true;
    const char *next = *at;
    if (g_ascii_isalpha(*next) && scan_format(&next, "%a", &(struct tm){0}))
        scan_any(&next, " ,");
    if (!scan_day(&next, in_numbers, date) &&
        !(names_month(next) && scan_day(&next, with_name, date)))
        return false;
    scan_late_year(&next, next + strspn(next, " ,"), date);
    *at = next;
    if (scan_any(&next, "T ,:@_-") && scan_time(&next, date)) {
        *at = next;
        scan_late_year(at, next + (*next == ' '), date); // as date(1) prints it
    }
    return true;
}

bool date_parse_stopwatch(const char *text, bool needs_fraction, int64_t *time_ns)
{
    int64_t minutes, seconds_ns;
    if (!scan_integer(&text, &minutes) || minutes >= SCAN_LIMIT_NS / NS_PER_S / 60 ||
        !scan_text(&text, ":") || strspn(text, DIGITS) != 2 || (needs_fraction && !text[2]) ||
        !scan_decimal(&text, NS_PER_S, &seconds_ns) || *text || seconds_ns >= 60 * NS_PER_S)
        return false;
    *time_ns = minutes * 60 * NS_PER_S + seconds_ns;
    return true;
}

bool date_from_day_number(long double days, struct date *date)
{
    enum { EPOCH_DAY_NUMBER = 25569 };
    long double ns = (days - EPOCH_DAY_NUMBER) * NS_PER_DAY;
    if (!(ns >= 0 && ns < WALL_LIMIT_NS))
        return false;
    // Its fifteen digits do not reach the microsecond.
    int64_t local_ns = llroundl(ns / NS_PER_MS) * NS_PER_MS;
    GDate day;
    g_date_clear(&day, 1);
    g_date_set_julian(&day, EPOCH_JULIAN_DAY + local_ns / NS_PER_DAY);
    *date = (struct date){g_date_get_year(&day), g_date_get_month(&day), g_date_get_day(&day),
                          .has_time = true, .time_ns = local_ns % NS_PER_DAY};
    return true;
}

int64_t date_wall_ns(const struct date *date, GTimeZone *zone)
{
    if (date->doubtful_zone || date->year < 1970 || date->year > 2095 || date->month > 12 ||
        !g_date_valid_dmy(date->day, date->month, date->year))
        return NONE;
    GDate day;
    g_date_clear(&day, 1);
    g_date_set_dmy(&day, date->day, date->month, date->year);
    int64_t local_ns =
        ((int64_t)g_date_get_julian(&day) - EPOCH_JULIAN_DAY) * NS_PER_DAY + date->time_ns;
    if (date->has_zone || !zone)
        return local_ns - date->offset_ns;
    int interval =
        g_time_zone_adjust_time(zone, G_TIME_TYPE_STANDARD, &(gint64){local_ns / NS_PER_S});
    return local_ns - g_time_zone_get_offset(zone, interval) * NS_PER_S;
}

char *date_format(int64_t wall_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(wall_ns / NS_PER_S);
    return g_date_time_format(time, "%Y-%m-%d %H:%M:%S UTC");
}
