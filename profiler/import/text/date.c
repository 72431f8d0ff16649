#include "profiler/import/text/date.h"

#include "profiler/import/text/scan.h"

static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};

// A name, or three or more of its first letters. `number` counts from 1.
static bool scan_name(const char **at, const char *const *names, int *number)
{
    size_t length = 0;
    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++) {
        if (g_ascii_strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            *number = i + 1;
            return true;
        }
    }
    return false;
}

static bool scan_digits(const char **at, size_t least, size_t most, int *number)
{
    size_t length = 0;
    int value = 0;
    for (; length < most && g_ascii_isdigit((*at)[length]); length++)
        value = value * 10 + (*at)[length] - '0';
    if (length < least)
        return false;
    *at += length;
    *number = value;
    return true;
}

static bool scan_any(const char **at, const char *characters)
{
    size_t length = strspn(*at, characters);
    *at += length;
    return length > 0;
}

static bool scan_year(const char **at, int *year)
{
    if (scan_digits(at, 4, 4, year))
        return true;
    if (!scan_digits(at, 2, 2, year))
        return false;
    *year += 2000;
    return true;
}

// 2024-01-31, 2024/01/31
static bool scan_year_first(const char **at, struct date *date)
{
    if (!scan_digits(at, 4, 4, &date->year) || !**at || !strchr("-/.", **at))
        return false;
    const char separator[] = {*(*at)++, 0};
    return (scan_digits(at, 1, 2, &date->month) || scan_name(at, months, &date->month)) &&
           scan_text(at, separator) && scan_digits(at, 1, 2, &date->day);
}

// 31.01.2024, 31/01/2024, 1/31/24
static bool scan_year_last(const char **at, struct date *date)
{
    int first, second;
    if (!scan_digits(at, 1, 2, &first) || !**at || !strchr("-/.", **at))
        return false;
    const char separator[] = {*(*at)++, 0};
    if (!scan_digits(at, 1, 2, &second) || !scan_text(at, separator) || !scan_year(at, &date->year))
        return false;
    date->either_order = *separator != '.';
    date->month = date->either_order ? first : second;
    date->day = date->either_order ? second : first;
    return true;
}

// 31 Jan 2024, 31-Jan-24, 31/Jan/2024
static bool scan_day_and_name(const char **at, struct date *date)
{
    return scan_digits(at, 1, 2, &date->day) && scan_any(at, " -/.") &&
           scan_name(at, months, &date->month) && scan_any(at, " -/.,") &&
           scan_year(at, &date->year);
}

// Jan 31, 2024; Jan 31
static bool scan_name_and_day(const char **at, struct date *date)
{
    if (!scan_name(at, months, &date->month) || !scan_any(at, " .") ||
        !scan_digits(at, 1, 2, &date->day))
        return false;
    const char *next = *at;
    if (scan_any(&next, " ,") && scan_digits(&next, 4, 4, &date->year))
        *at = next;
    return true;
}

static void scan_half_of_day(const char **at, int *hour)
{
    const char *next = *at;
    if (!scan_text(&next, " "))
        scan_text(&next, "\u202f");
    bool after_noon = g_ascii_strncasecmp(next, "pm", 2) == 0;
    if ((!after_noon && g_ascii_strncasecmp(next, "am", 2) != 0) || g_ascii_isalnum(next[2]) ||
        *hour > 12)
        return;
    *hour = *hour % 12 + (after_noon ? 12 : 0);
    *at = next + 2;
}

static bool scan_offset(const char **at, struct date *date)
{
    const char *next = *at;
    int hours, minutes = 0, sign = scan_text(&next, "+") ? 1 : scan_text(&next, "-") ? -1 : 0;
    if (!sign || !scan_digits(&next, 2, 2, &hours))
        return false;
    const char *rest = next + (*next == ':');
    if (scan_digits(&rest, 2, 2, &minutes))
        next = rest;
    if (hours > 14 || minutes > 59 || g_ascii_isdigit(*next))
        return false;
    date->offset_ns = sign * (hours * 60 + minutes) * 60 * NS_PER_S;
    *at = next;
    return true;
}

static void scan_zone(const char **at, struct date *date)
{
    const char *next = *at + (**at == ' ');
    bool named = scan_text(at, "Z") || scan_text(at, " UTC") || scan_text(at, " GMT");
    if (named) {
        scan_offset(at, date);
    } else if (scan_offset(&next, date)) {
        *at = next;
        named = true;
    }
    date->has_zone = named;
}

static bool scan_time(const char **at, struct date *date)
{
    const char *next = *at;
    int hour, minute;
    int64_t second_ns = 0;
    if (!scan_digits(&next, 1, 2, &hour) || !scan_text(&next, ":") ||
        !scan_digits(&next, 2, 2, &minute))
        return false;
    if (next[0] == ':' && g_ascii_isdigit(next[1])) {
        next++;
        if (!scan_decimal(&next, NS_PER_S, &second_ns))
            return false;
    }
    scan_half_of_day(&next, &hour);
    if (hour > 23 || minute > 59 || second_ns >= 61 * NS_PER_S)
        return false;
    scan_zone(&next, date);
    date->has_time = true;
    date->time_ns = (hour * 60 + minute) * 60 * NS_PER_S + second_ns;
    *at = next;
    return true;
}

bool date_scan(const char **at, struct date *date)
{
    static bool (*const spellings[])(const char **, struct date *) = {
        scan_year_first, scan_year_last, scan_day_and_name, scan_name_and_day};
    const char *start = *at;
    if (scan_name(&start, weekdays, &(int){0}))
        scan_any(&start, " ,");
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        const char *next = start;
        *date = (struct date){0};
        if (!spellings[i](&next, date) || g_ascii_isdigit(*next) || !date->month || !date->day)
            continue;
        *at = next;
        if (scan_any(&next, "T ,:@_") && scan_time(&next, date))
            *at = next;
        // As date(1) prints it.
        if (!date->year && date->has_time && scan_text(&next, " ") && strspn(next, DIGITS) == 4 &&
            scan_digits(&next, 4, 4, &date->year))
            *at = next;
        return true;
    }
    *date = (struct date){0};
    return scan_time(at, date);
}

int64_t date_wall_ns(const struct date *date, GTimeZone *zone)
{
    enum { EPOCH_JULIAN_DAY = 719163 };
    if (date->year < 1970 || date->year > 2095 || date->month > 12 ||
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
