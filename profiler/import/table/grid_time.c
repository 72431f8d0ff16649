// The times in a table's cells: see grid.h.
#include "profiler/import/notes.h"
#include "profiler/import/table/grid.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>
#include <math.h>

static int64_t unreadable(struct grid *grid, int column, const char *fault)
{
    g_autofree char *why = g_strdup_printf("%s %s", layout_at(grid->layout, column)->name, fault);
    grid_unreadable(grid, why);
    return NONE;
}

// When the recording that is being added to began, or NONE.
static int64_t into_wall_ns(const struct grid *grid)
{
    const struct recording *into = grid->job->options->into;
    return into ? into->header.wall_ns + (into->header.start_ns - into->header.clock_ns) : NONE;
}

static struct date swapped(struct date date)
{
    int day = date.day;
    date.day = date.month;
    date.month = day;
    return date;
}

static double distance_ns(const struct grid *grid, struct date date)
{
    return fabs((double)date_wall_ns(&date, grid->zone) - (double)into_wall_ns(grid));
}

// While every date is the same, their order changes nothing but the day's name.
static void settle_order(struct grid *grid, struct date *date, const char *text)
{
    if (!grid->order && grid->job->options->into && date->day != date->month)
        grid->order = distance_ns(grid, swapped(*date)) < distance_ns(grid, *date)
                          ? ORDER_DAY_FIRST
                          : ORDER_MONTH_FIRST;
    int day = (date->year * 100 + date->month) * 100 + date->day;
    if (!grid->order && grid->doubtful_day && day != grid->doubtful_day)
        job_fail(grid->job,
                 "line %" PRId64 ": '%.40s' may have the day or the month first; write "
                 "dates as in 2024-01-31",
                 grid->line.number, text);
    grid->doubtful_day = day;
    if (grid->order == ORDER_DAY_FIRST)
        *date = swapped(*date);
}

// A date that is missing, or its year, is the recording's; with none, any will do.
static void fill_in_day(const struct grid *grid, struct date *date)
{
    enum { A_LEAP_YEAR = 2000 };
    if (!grid->job->options->into) {
        date->year = A_LEAP_YEAR;
        return;
    }
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(into_wall_ns(grid) / NS_PER_S);
    if (start && date->day)
        date->year = g_date_time_get_year(start);
    else if (start)
        g_date_time_get_ymd(start, &date->year, &date->month, &date->day);
}

// Midnight has passed when the time of day falls by half a day.
static struct instant from_time_of_day(struct grid *grid, struct date date)
{
    if (grid->day_wall_ns == NONE)
        grid->day_offset_ns = date.offset_ns;
    int64_t time_ns = date.time_ns - (date.has_zone ? date.offset_ns - grid->day_offset_ns : 0);
    bool into = grid->job->options->into;
    grid->has_times_of_day |= !grid->times_are_minutes; // else a stopwatch has come to 1:00:00.5
    if (grid->day_wall_ns == NONE) {
        fill_in_day(grid, &date);
        date.time_ns = 0;
        grid->day_wall_ns = into ? date_wall_ns(&date, grid->zone) : 0;
        if (grid->day_wall_ns == NONE)
            return (struct instant){NONE};
        if (into && grid->day_wall_ns + time_ns > into_wall_ns(grid) + NS_PER_DAY / 2)
            grid->day_wall_ns -= NS_PER_DAY;
        // The day was chosen in our zone, and may be the one before in the table's.
        else if (into && date.has_zone &&
                 grid->day_wall_ns + time_ns < into_wall_ns(grid) - NS_PER_DAY / 2)
            grid->day_wall_ns += NS_PER_DAY;
    } else if (llabs(time_ns - grid->last_ns) > NS_PER_DAY / 2 &&
               grid->day_wall_ns < WALL_LIMIT_NS) {
        grid->day_wall_ns += time_ns < grid->last_ns ? NS_PER_DAY : -NS_PER_DAY;
    }
    grid->last_ns = time_ns;
    return (struct instant){grid->day_wall_ns + time_ns, into};
}

// A spreadsheet shows a time that has a fraction as 59:58.5 by default, and saves it so.
static struct instant from_stopwatch(struct grid *grid, int64_t time_ns, const char *text)
{
    const int64_t hour_ns = 3600 * NS_PER_S, step_ns = time_ns - grid->last_ns;
    if (grid->has_times_of_day)
        job_fail(grid->job,
                 "line %" PRId64 ": '%.40s' is minutes and seconds, but the times before it were "
                 "read as times of day; write them all as in 00:01:02.5",
                 grid->line.number, text);
    if (grid->has_times && MAX(time_ns, grid->last_ns) < hour_ns &&
        llabs(step_ns) > hour_ns * 5 / 6 && (step_ns < 0 || grid->hours_ns) &&
        grid->hours_ns < SCAN_LIMIT_NS) {
        if (!grid->hours_ns)
            job_note(grid->job, &note_table_next_hour, NULL,
                     NOTE_NUMBER("line", grid->line.number));
        grid->hours_ns += step_ns < 0 ? hour_ns : -hour_ns;
    }
    grid->times_are_minutes = true;
    grid->last_ns = time_ns;
    return (struct instant){grid->hours_ns + time_ns};
}

// Times that are all in one zone are as far apart whichever it is.
static void settle_zone(struct grid *grid, struct date *date)
{
    const struct zone *zone = g_steal_pointer(&date->doubtful_zone);
    bool into = grid->job->options->into;
    if (zone) {
        int64_t near_ns = date_wall_ns(date, NULL);
        near_ns = near_ns != NONE ? near_ns : into_wall_ns(grid);
        int64_t offset_ns = near_ns == NONE ? NONE : zone_local_offset_ns(zone, near_ns);
        date->has_zone = true;
        date->offset_ns = offset_ns == NONE ? 0 : offset_ns;
        zone = offset_ns == NONE ? zone : NULL;
    }
    const struct zone *named = zone ? zone : grid->doubtful_zone;
    if (named && (into || (grid->has_times && zone != grid->doubtful_zone)))
        job_fail(grid->job,
                 "line %" PRId64 ": the zone %s may be %s; set TZ to the one that is meant, as in "
                 "TZ=Asia/Shanghai, or write offsets such as +08:00",
                 grid->line.number, named->name, named->meanings);
    else if (zone && date->day && !grid->has_times)
        job_note(grid->job, &note_table_doubtful_zone, zone->name,
                 NOTE_TEXT("meanings", zone->meanings));
    grid->doubtful_zone = zone;
}

static struct instant from_date(struct grid *grid, struct date date, const char *unit,
                                const char *text)
{
    date.has_zone |= unit && g_ascii_strcasecmp(unit, "utc") == 0;
    if (date.day && !date.year)
        fill_in_day(grid, &date);
    if (date.either_order)
        settle_order(grid, &date, text);
    settle_zone(grid, &date);
    return date.day ? (struct instant){date_wall_ns(&date, grid->zone), true}
                    : from_time_of_day(grid, date);
}

// The nanoseconds in a number, by its own unit or else its column's; NAN if that is no unit of
// time.
static long double to_ns(const struct number *number, const struct column *column)
{
    const char *unit = *number->unit ? number->unit : column->unit;
    double size =
        unit && g_ascii_strcasecmp(unit, "utc") != 0 ? unit_size(unit, DIMENSION_TIME) : 1e9;
    return size ? number->value * size : NAN;
}

// A spreadsheet counts days from 1900, with a fraction for the time. These are 2000 to 2060.
static bool may_be_day_number(const struct number *number)
{
    return number->value >= 36526 && number->value < 58441;
}

// The header may show it, or a recording that is too short for so many seconds.
static bool counts_days(const struct grid *grid, const struct number *number,
                        const struct column *column)
{
    const struct recording *into = grid->job->options->into;
    const char *unit = *number->unit ? number->unit : column->unit;
    if (unit && g_ascii_strcasecmp(unit, "utc") != 0)
        return unit_size(unit, DIMENSION_TIME) == NS_PER_DAY;
    return may_be_day_number(number) &&
           (unit || g_str_has_prefix(column->name, "date") ||
            (into && (!grid->has_times || grid->has_wall_times) &&
             number->value * NS_PER_S > into->header.end_ns - into->header.start_ns));
}

static struct instant from_number(struct grid *grid, const struct number *number,
                                  const struct column *column, const char *text)
{
    long double ns = to_ns(number, column);
    struct date date;
    if (counts_days(grid, number, column) && date_from_day_number(number->value, &date))
        return from_date(grid, date, column->unit, text);
    if (*number->unit || column->unit)
        return instant_from_ns(ns);
    // Dashboards export Unix time in milliseconds or less, under a header that does not say so.
    for (int steps = 0; column->meaning == MEANING_TIME && steps < 3 && ns >= 1e3L * SCAN_LIMIT_NS;
         steps++)
        ns /= 1000;
    struct instant instant = instant_from_ns(ns);
    if (instant.ns == NONE && !grid->has_times)
        job_fail(grid->job,
                 "line %" PRId64 ": '%.40s' is too large for seconds; give the unit in "
                 "the header or with --columns, as in %s_ms",
                 grid->line.number, text, column->name);
    if (!grid->has_times && may_be_day_number(number))
        job_note(grid->job, &note_table_read_as_seconds, column->name,
                 NOTE_NUMBER("line", grid->line.number), NOTE_TEXT("cell", job_excerpt(text).text));
    return instant;
}

// The row's cell in the column `date`, if it has one beside the column `index`.
static const char *date_cell(const struct grid *grid, int index)
{
    int column = layout_column(grid->layout, MEANING_DATE);
    return column < 0 || column == index ? NULL : cells_get(grid->cells, column);
}

static bool read_day_number(struct grid *grid, const char *text, long double fraction,
                            struct date *day)
{
    struct number number;
    return grid_number(grid, text, &number) && may_be_day_number(&number) &&
           date_from_day_number(floorl(number.value) + fraction, day);
}

static struct instant read_instant(struct grid *grid, int index)
{
    const struct column *column = layout_at(grid->layout, index);
    const char *text = cells_get(grid->cells, index), *at = text,
               *day_text = date_cell(grid, index);
    struct number number;
    struct date date, day;
    int64_t minutes_ns;
    if (grid_number(grid, text, &number)) {
        // A spreadsheet's time of day is a fraction of one.
        bool is_fraction = day_text && !*number.unit && !column->unit && number.value >= 0 &&
                           number.value < 1 && read_day_number(grid, day_text, number.value, &day);
        return is_fraction ? from_date(grid, day, NULL, text)
                           : from_number(grid, &number, column, text);
    }
    if (date_parse_stopwatch(text, !grid->times_are_minutes, &minutes_ns))
        return from_stopwatch(grid, minutes_ns, text);
    if (!date_scan(&at, &date) || *at)
        return (struct instant){NONE};
    if (!date.day && day_text) {
        at = text = day_text;
        if (!read_day_number(grid, text, 0, &day) && (!date_scan(&at, &day) || *at))
            return (struct instant){NONE};
        date.year = day.year;
        date.month = day.month;
        date.day = day.day;
        date.either_order = day.either_order;
    }
    return from_date(grid, date, column->unit, text);
}

int64_t grid_time(struct grid *grid, int column)
{
    struct instant instant = read_instant(grid, column);
    if (instant.ns == NONE)
        return unreadable(grid, column, "is not a time like 1.5s or 2024-01-31T12:00:00Z");
    if (grid->has_times && instant.is_wall != grid->has_wall_times)
        return unreadable(grid, column, "is on another clock than the rows before");
    grid->has_times = true;
    grid->has_wall_times = instant.is_wall;

    int64_t time_ns = job_clock(grid->job, instant);
    const struct recording *into = grid->job->options->into;
    if (time_ns == NONE)
        return unreadable(grid, column, "is decades from the rest");
    if (into && !instant.is_wall) {
        job_note(grid->job, &note_table_no_dates, grid->job->name);
        return time_ns + into->header.start_ns;
    }
    return time_ns;
}

int64_t grid_duration(struct grid *grid, int column)
{
    const char *text = cells_get(grid->cells, column);
    struct number number;
    struct date date;
    int64_t minutes_ns;
    long double ns = NAN;
    if (grid_number(grid, text, &number))
        ns = to_ns(&number, layout_at(grid->layout, column));
    else if (date_parse_stopwatch(text, !grid->durations_are_minutes, &minutes_ns))
        ns = minutes_ns;
    else if (strchr(text, ':') != strrchr(text, ':') && date_scan(&text, &date) && !*text &&
             !date.day)
        ns = date.time_ns;
    if (ns < 0)
        return unreadable(grid, column, "is negative");
    return ns < SCAN_LIMIT_NS
               ? llroundl(ns)
               : unreadable(grid, column, "is not one number and its unit, like 1.5ms");
}
