// What --from, --to and --at choose.
#include "tools/time_range.h"

#define HOUR_S 3600.0
#define START_NS (7 * NS_PER_S)
// As a rule, which needs no zone files: an hour ahead of UTC, and two in summer.
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

struct trial {
    const char *from, *to, *at;
    double start_s, end_s; // since the recording's start
    const char *names;     // or what the error must name
};

// `begins` is NULL for a recording with no wall time.
static void run_trials(const char *begins, double length_s, const struct trial *trials,
                       size_t count)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(BERLIN);
    g_autoptr(GDateTime) start = begins ? g_date_time_new_from_iso8601(begins, NULL) : NULL;
    struct header header = {.clock_ns = NONE,
                            .wall_ns = NONE,
                            .start_ns = START_NS,
                            .end_ns = START_NS + (int64_t)(length_s * NS_PER_S)};
    if (start) { // tied to the calendar a second before it starts
        header.clock_ns = START_NS - NS_PER_S;
        header.wall_ns = (g_date_time_to_unix(start) - 1) * NS_PER_S +
                         g_date_time_get_microsecond(start) * NS_PER_US;
    }
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        g_test_message("--from %s --to %s --at %s", trial->from ?: "-", trial->to ?: "-",
                       trial->at ?: "-");
        g_autoptr(GError) error = NULL;
        struct time_range range;
        struct span span = {0};
        bool placed = time_range_parse(&range, trial->from, trial->to, trial->at, &error) &&
                      time_range_place(&range, &header, "a.db", zone, &span, &error);
        g_assert_cmpint(placed, ==, !error);
        if (trial->names) {
            g_assert_error(error, STALL_ERROR, STALL_ERROR_USAGE);
            g_test_message("%s", error->message);
            g_assert_nonnull(strstr(error->message, trial->names));
            continue;
        }
        g_assert_no_error(error);
        span = span_clip(span, (struct span){header.start_ns, header.end_ns});
        g_assert_cmpfloat_with_epsilon((double)(span.start_ns - START_NS) / NS_PER_S,
                                       trial->start_s, 1e-9);
        g_assert_cmpfloat_with_epsilon((double)(span.end_ns - START_NS) / NS_PER_S, trial->end_s,
                                       1e-9);
    }
}
#define RUN(begins, length_s, trials) run_trials(begins, length_s, trials, G_N_ELEMENTS(trials))

static void test_forms(void)
{
    static const struct trial trials[] = {
        {NULL, NULL, NULL, 0, 300},
        {"12s", "1m", NULL, 12, 60},
        {"14:03:07", "14:03:07.250", NULL, 187, 187.25},
        {"14:03", "14:03:00,000000002", NULL, 180, 180.000000002},
        {"10s", "14:01", NULL, 10, 60},
        {"13:01:00Z", "13:02:00 UTC", NULL, 60, 120},
        {"8:01:00-05:00", "18:32:00+0530", NULL, 60, 120},
        {"2026-01-31T14:01:00", "2026-01-31 14:02", NULL, 60, 120},
        {"2026-01-31t13:01:00.5z", "2026-02-01T01:02:00+12", NULL, 60.5, 120},
        {"20260131T140100", "2026-W05-6T14:02:00", NULL, 60, 120},
        {"2026-01-31", "2026-02-01", NULL, 0, 300},
        {NULL, NULL, "14:03:07", 182, 192},
        {NULL, NULL, "14:03", 175, 245},
        {NULL, NULL, "2s", 0, 7},
        {"1s", NULL, "2s", .names = "either"},
    };
    RUN("2026-01-31T14:00:00+01", 300, trials);
}

static void test_not_times(void)
{
    static const char *const texts[] = {"",
                                        "12",
                                        "1403",
                                        "140307",
                                        "25:00",
                                        "14:60",
                                        "14:3",
                                        "-5s",
                                        "14:03:07 CET",
                                        "14:03:07pm",
                                        "14:03.5",
                                        "14:03:07+99",
                                        "2026-02-30",
                                        "2026-13-01T14:00:00",
                                        "31/01/2026",
                                        "\xff",
                                        "Z"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        run_trials("2026-01-31T14:00:00+01", 300,
                   &(struct trial){.to = texts[i], .names = "not a time"}, 1);
}

static void test_outside(void)
{
    static const struct trial trials[] = {
        {"14:00:00", "14:05:01", NULL, 0, 300}, // as a title rounds them
        {"01:00", "23:59", NULL, 0, 300},
        {"0001-01-01", "9999-12-31", NULL, 0, 300},
        {NULL, NULL, "14:05:02", 296.5, 300},
        {"15:00", .names = "2026-01-31T14:00:00+01:00 to 2026-01-31T14:05:00+01:00"},
        {"13:01", "13:02", .names = "--to: 13:02 is outside"},
        {.at = "13:59:50", .names = "outside"},
        {.at = "2026-01-30T14:03:07", .names = "outside"},
        {.at = "1h", .names = "only 300 s long"},
        {"14:03:10", "14:03:05", .names = "later than"},
        {"14:03:10", "20s", .names = "later than"},
        {"13:00", "0", .names = "later than"},
        {.to = "0", .names = "later than"},
    };
    RUN("2026-01-31T14:00:00.5+01", 300, trials);
}

static void test_midnight(void)
{
    static const struct trial across[] = {{"23:59:30", "00:00:30", NULL, 90, 150},
                                          {NULL, NULL, "0:01:00", 175, 185},
                                          {NULL, NULL, "23:01:00Z", 175, 185}};
    RUN("2026-12-31T23:58:00+01", 300, across);
    static const struct trial before[] = {{"23:59", "00:10", NULL, 60, 90}};
    RUN("2026-12-31T23:58:00+01", 90, before);
    static const struct trial after[] = {{"23:50", "00:02", NULL, 0, 60}};
    RUN("2027-01-01T00:01:00+01", 90, after);
}

static void test_several_days(void)
{
    static const struct trial trials[] = {
        {.at = "14:03:07", .names = "2026-01-01T14:03:07+01:00 or 2026-01-02T14:03:07+01:00"},
        {.to = "14:00", .names = "more than once"},
        {"11:00", NULL, NULL, 23 * HOUR_S, 30 * HOUR_S}, // this one came only once
        {"2026-01-02T13:00", "14:00", NULL, 25 * HOUR_S, 26 * HOUR_S},
        {"1h", "14:00", NULL, HOUR_S, 2 * HOUR_S},
    };
    RUN("2026-01-01T12:00:00+01", 30 * HOUR_S, trials);
}

static void test_summer_time(void)
{
    static const struct trial back[] = {
        {"02:30", .names = "2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
        {"2026-10-25T02:30", .names = "more than once"},
        {"02:30+02:00", "02:30+01:00", NULL, 1.5 * HOUR_S, 2.5 * HOUR_S},
        {"01:30", "03:30", NULL, 0.5 * HOUR_S, 3.5 * HOUR_S},
    };
    RUN("2026-10-25T01:00:00+02", 4 * HOUR_S, back);
    static const struct trial second_time_only[] = {{"02:30", NULL, NULL, 600, 1200}};
    RUN("2026-10-25T02:20:00+01", 1200, second_time_only);
    static const struct trial forward[] = {{"01:30", "03:30", NULL, 0.5 * HOUR_S, 1.5 * HOUR_S},
                                           {"02:30", .names = "put forward"}};
    RUN("2026-03-29T01:00:00+01", 2 * HOUR_S, forward);
}

static void test_no_wall_time(void)
{
    static const struct trial trials[] = {{NULL, NULL, "20s", 15, 25},
                                          {.at = "14:03:07", .names = "duration"}};
    RUN(NULL, 300, trials);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/time-range/forms", test_forms);
    g_test_add_func("/time-range/not-times", test_not_times);
    g_test_add_func("/time-range/outside", test_outside);
    g_test_add_func("/time-range/midnight", test_midnight);
    g_test_add_func("/time-range/several-days", test_several_days);
    g_test_add_func("/time-range/summer-time", test_summer_time);
    g_test_add_func("/time-range/no-wall-time", test_no_wall_time);
    return g_test_run();
}
