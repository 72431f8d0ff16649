// The small parts of imported text: numbers, dates, cells and lines.
#include "profiler/import/table/cells.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/lines.h"
#include "profiler/import/text/number.h"

#include <unistd.h>

static void test_numbers(void)
{
    static const struct {
        const char *text, *unit; // NULL for no number
        long double value;
        char mark, doubtful;
    } cases[] = {
        {"+12", "", 12},
        {"\u22121,5 ms", "ms", -1.5, ','},
        {".5%", "%", 0.5, '.'},
        {"1,234", "", 1.234L, 0, ','},
        {"0,234", "", 0.234L, ','},
        {"1234.567", "", 1234.567L, '.'},
        {"1.250e-1s", "s", 0.125, '.'},
        {"1.234.567", "", 1234567, ','},
        {"1,234.500", "", 1234.5, '.'},
        {"1\u202f234,5", "", 1234.5, ','},
        {"1'234", "", 1234},
        {"1706702400123456789", "", 1706702400123456789.0L},
        {"5e", "e", 5},
        {"1,234,5"},
        {"12 34"},
        {"1,234 567"},
        {"1."},
        {"0x10"},
        {"inf"},
        {"1e999"},
        {"12:00"},
        {"-"},
        {""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].text);
        struct number number;
        bool parsed = number_parse(cases[i].text, &number);
        g_assert_cmpstr(parsed ? number.unit : NULL, ==, cases[i].unit);
        if (!parsed)
            continue;
        g_assert_true(number.value == cases[i].value);
        g_assert_cmpint(number.mark, ==, cases[i].mark);
        g_assert_cmpint(number.doubtful, ==, cases[i].doubtful);
    }
}

static void test_dates(void)
{
    // Year, month and day, with ? if the last two may be swapped; seconds; the zone's; the rest.
    static const char *const cases[][2] = {
        {"2024-01-31T01:00:00,5+01:00]", "2024-1-31 3600.5 +3600|]"},
        {"2024-01-31T01:00:00+01: 1.0", "2024-1-31 3600 +3600|: 1.0"},
        {"31/Jan/2024:01:00:00 -0530", "2024-1-31 3600 -19800|"},
        {"Wednesday, 31 January 2024 12:01 AM", "2024-1-31 60|"},
        {"Sept 3, 2024 @ 1:00\u202fpm", "2024-9-3 46800|"},
        {"Thu Feb  1 00:01:00 UTC 2024", "2024-2-1 60 +0|"},
        {"Feb 1 00:01:00  2024", "0-2-1 60|  2024"},
        {"31-01-24", "2024-31-1?|"},
        {"1/2/2024", "2024-1-2?|"},
        {"1.2.24", "2024-2-1|"},
        {"0:01  -12", "0-0-0 60|  -12"},
        {"0:01 -1500", "0-0-0 60| -1500"},
        {"0:01 pmu", "0-0-0 60| pmu"},
        {"1.2.3"},
        {"1.2.345"},
        {"mar3"},
        {"Mayor 3"},
        {"1:2"},
        {"12: 30"},
        {"24:00"},
        {"0:00:61"},
        {" 1/2/24"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *at = cases[i][0];
        struct date date;
        bool found = date_scan(&at, &date);
        g_autoptr(GString) got = g_string_new(NULL);
        g_string_printf(got, "%d-%d-%d%s", date.year, date.month, date.day,
                        date.either_order ? "?" : "");
        if (date.has_time)
            g_string_append_printf(got, " %g", (double)date.time_ns / NS_PER_S);
        if (date.has_zone)
            g_string_append_printf(got, " %+g", (double)date.offset_ns / NS_PER_S);
        g_string_append_printf(got, "|%s", at);
        g_assert_cmpstr(found ? got->str : NULL, ==, cases[i][1]);
    }
}

static void test_cells(void)
{
    static const char blanks[] = {SEPARATOR_BLANKS}, wide_blanks[] = {SEPARATOR_WIDE_BLANKS};
    static const struct {
        const char *separator, *row, *want;
        bool open;
    } cases[] = {
        {",", " a ,, \"b,\"\"c\"\"\" ,5\" disk,,", "a||b,\"c\"|5\" disk"},
        {"\t", "\ta\t\t\"b\"\t\tc", "|a||b||c"},
        {";", "a;\"b;c", "a|b;c", true},
        {",", "a,\"b\" c,d", "a|b\" c,d"},
        {blanks, " 5 ms \"a \"\"b\"\"\" \"\" Jan 31 12:00 x,y", "5 ms|a \"b\"||Jan 31 12:00|x,y"},
        {wide_blanks, "a b  \"c  d", "a b|c  d", true},
    };
    g_autoptr(Cells) cells = cells_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cells_split(cells, cases[i].row, *cases[i].separator);
        cells->at[cells->count] = NULL;
        g_autofree char *got = g_strjoinv("|", (char **)cells->at);
        g_assert_cmpstr(got, ==, cases[i].want);
        g_assert_cmpint(cells->open, ==, cases[i].open);
    }
}

// The length of each line, with + after one that has no end, and ! if one was too long.
static void check_lines(size_t first_bytes, const char *rest, const char *want)
{
    g_autofree char *path = NULL, *first = g_strnfill(first_bytes, '#');
    g_autofree char *text = g_strconcat(first, rest, NULL);
    close(g_file_open_tmp(NULL, &path, NULL));
    g_assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_autoptr(Bytes) bytes = bytes_open(path, NULL);
    unlink(path);
    g_autoptr(Lines) lines = lines_new(bytes);
    g_autoptr(GString) got = g_string_new(NULL);
    for (const struct line *line; (line = lines_next(lines));)
        g_string_append_printf(got, "%zu%s ", strlen(line->text), line->ended ? "" : "+");
    g_string_append(got, lines_check(lines, NULL) ? "" : "!");
    g_assert_cmpstr(got->str, ==, want);
}

static void test_lines(void)
{
    // The ends fall on each side of the edge of a buffer.
    for (size_t length = 1015; length < 1030; length++) {
        g_autofree char *want = g_strdup_printf("%zu 1 0 2 0 3+ ", length);
        check_lines(length, "\r\r\na\r\n\r\n\033[1mbb\033(B\r\rccc", want);
    }
    check_lines(LINE_LIMIT_MIB << 20, "\r\na\n", "4194304 1 ");
    check_lines(LINE_LIMIT_MIB << 20, "#\na\n", "!");
    check_lines(2 * LINE_LIMIT_MIB << 20, "", "!");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/numbers", test_numbers);
    g_test_add_func("/text/dates", test_dates);
    g_test_add_func("/text/cells", test_cells);
    g_test_add_func("/text/lines", test_lines);
    return g_test_run();
}
