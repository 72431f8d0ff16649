// Reads the rows of a table, and the numbers and times in its cells.
#pragma once

#include "profiler/import/job.h"
#include "profiler/import/table/layout.h"
#include "profiler/import/text/number.h"
#include "profiler/import/text/zone.h"

enum date_order { ORDER_UNKNOWN, ORDER_DAY_FIRST, ORDER_MONTH_FIRST };

struct grid {
    struct job *job;
    struct layout *layout;
    struct line line;    // where the present row begins
    struct cells *cells; // of the present row
    bool after_header;   // the header was repeated just before it

    // The rest is private: what the table has shown of its habits.
    GString *row, *header;
    bool has_points, has_commas; // as decimal marks
    size_t last_decimals;        // of every row's last cell; SIZE_MAX if they differ
    bool last_may_be_empty;      // it was in some whole row
    int64_t row_count;
    enum date_order order;
    int doubtful_day;      // the one date read while the order is unknown
    int64_t day_wall_ns;   // midnight before a time of day that has no date
    int64_t day_offset_ns; // of that midnight's zone
    int64_t last_ns;       // the time of day before, or the stopwatch's
    // 01:02.5 shows that 01:03 is minutes and seconds too.
    bool times_are_minutes, durations_are_minutes, has_times_of_day;
    int64_t hours_ns;                 // that minutes and seconds leave out
    const struct zone *doubtful_zone; // of the times so far, if $TZ does not explain it
    bool has_times, has_wall_times;
    GTimeZone *zone;
};

// Passes over the title and the header. Returns NULL after job_fail.
struct grid *grid_open(struct job *job);
void grid_free(struct grid *grid);
typedef struct grid Grid;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_free)

// Moves to the next row of values.
bool grid_next(struct grid *grid);

// Counts the present row as unreadable.
void grid_unreadable(struct grid *grid, const char *why);

// Fails the job if the text may mean two numbers.
bool grid_number(struct grid *grid, const char *text, struct number *number);

// These count the row as unreadable, or fail the job, before they return NONE.
// A time is on the recording's clock.
int64_t grid_time(struct grid *grid, int column);
int64_t grid_duration(struct grid *grid, int column);
