#include "profiler/import/text/number.h"

#include "profiler/import/text/scan.h"

#include <math.h>
#include <stdlib.h>

enum { DIGIT_LIMIT = 64 };

// The digits of a number, and what stood between them.
struct groups {
    char digits[DIGIT_LIMIT + 1];
    size_t count;
    size_t mark_count;
    struct {
        char character; // ' ' for any that can only part thousands
        size_t position;
    } marks[DIGIT_LIMIT];
};

static bool scan_mark(const char **at, char *character)
{
    *character = **at;
    if (scan_text(at, ".") || scan_text(at, ","))
        return true;
    *character = ' ';
    return scan_text(at, " ") || scan_text(at, "'") || scan_text(at, "\u202f") ||
           scan_text(at, "\u2019");
}

static void scan_groups(const char **at, struct groups *groups)
{
    groups->count = groups->mark_count = 0;
    while (groups->count < DIGIT_LIMIT) {
        const char *next = *at;
        char mark;
        if (!g_ascii_isdigit(*next)) {
            if (!scan_mark(&next, &mark) || !g_ascii_isdigit(*next))
                break;
            groups->marks[groups->mark_count].character = mark;
            groups->marks[groups->mark_count++].position = groups->count;
        }
        groups->digits[groups->count++] = *next;
        *at = next + 1;
    }
    groups->digits[groups->count] = 0;
}

// Whether the first `count` marks are alike, and part the first `digits` digits into thousands.
static bool parts_thousands(const struct groups *groups, size_t count, size_t digits)
{
    for (size_t i = 0; i < count; i++)
        if (groups->marks[i].character != groups->marks[0].character ||
            groups->marks[i].position + 3 * (count - i) != digits)
            return false;
    return count == 0 || (groups->marks[0].position >= 1 && groups->marks[0].position <= 3 &&
                          groups->digits[0] != '0');
}

// How many of the digits follow the decimal mark, or -1 if the marks make no sense.
static int find_decimals(const struct groups *groups, struct number *number)
{
    size_t count = groups->mark_count;
    if (count == 0)
        return 0;
    char last = groups->marks[count - 1].character;
    size_t position = groups->marks[count - 1].position;
    if (parts_thousands(groups, count, groups->count)) {
        if (last == ' ')
            return 0;
        if (count > 1) {
            number->mark = last == '.' ? ',' : '.';
            return 0;
        }
        number->doubtful = last;
        return 3;
    }
    if (last == ' ' || !parts_thousands(groups, count - 1, position) ||
        (count > 1 && groups->marks[0].character == last))
        return -1;
    number->mark = last;
    return (int)(groups->count - position);
}

static int scan_exponent(const char **at)
{
    const char *next = *at;
    int64_t exponent;
    if (!scan_text(&next, "e") && !scan_text(&next, "E"))
        return 0;
    bool negative = scan_text(&next, "-");
    if (!negative)
        scan_text(&next, "+");
    if (!scan_integer(&next, &exponent) || exponent > 200)
        return 0;
    *at = next;
    return negative ? -(int)exponent : (int)exponent;
}

bool number_parse(const char *text, struct number *number)
{
    *number = (struct number){0};
    const char *at = text;
    bool negative = scan_text(&at, "-") || scan_text(&at, "\u2212");
    if (!negative)
        scan_text(&at, "+");
    struct groups groups;
    scan_groups(&at, &groups);
    int decimals = groups.count ? find_decimals(&groups, number) : -1;
    if (decimals < 0)
        return false;

    const char *before = at;
    int exponent = scan_exponent(&at) - decimals;
    if (at != before && number->doubtful) {
        number->mark = number->doubtful;
        number->doubtful = 0;
    }
    long double value = 0, scale = 1;
    for (size_t i = 0; i < groups.count; i++)
        value = value * 10 + (groups.digits[i] - '0');
    for (int i = abs(exponent); i > 0; i--)
        scale *= 10;
    value = exponent < 0 ? value / scale : value * scale;
    number->value = negative ? -value : value;

    scan_blanks(&at);
    number->unit = at;
    return !strpbrk(at, DIGITS ":;,.- ");
}

double unit_size(const char *unit, enum dimension dimension)
{
    static const struct {
        enum dimension dimension;
        double size;
        const char *names[10];
    } units[] = {
        {DIMENSION_TIME, 1, {"ns", "nsec", "nanos", "nanoseconds"}},
        // The micro sign, the Greek letter, and the former in Latin-1.
        {DIMENSION_TIME,
         1e3,
         {"us", "\u00b5s", "\u03bcs", "\xb5s", "usec", "usecs", "micros", "microseconds"}},
        {DIMENSION_TIME, 1e6, {"ms", "msec", "msecs", "millis", "milliseconds"}},
        {DIMENSION_TIME, 1e9, {"s", "sec", "secs", "second", "seconds"}},
        {DIMENSION_TIME, 60e9, {"m", "min", "mins", "minutes"}},
        {DIMENSION_TIME, 3600e9, {"h", "hour", "hours"}},
        {DIMENSION_TIME, 86400e9, {"d", "day", "days"}},
        {DIMENSION_CPU, 1, {"%", "percent", "pct"}},
        {DIMENSION_CPU, 100, {"core", "cores"}},
        {DIMENSION_CPU, 0.1, {"m", "millicores"}},
        {DIMENSION_BYTES, 1, {"b", "bytes"}},
        {DIMENSION_BYTES, 1e3, {"kb"}},
        {DIMENSION_BYTES, 1e6, {"mb"}},
        {DIMENSION_BYTES, 1e9, {"gb"}},
        {DIMENSION_BYTES, 0x1p10, {"kib", "ki"}},
        {DIMENSION_BYTES, 0x1p20, {"mib", "mi"}},
        {DIMENSION_BYTES, 0x1p30, {"gib", "gi"}},
        {DIMENSION_COUNT, 1, {""}},
        {DIMENSION_COUNT, 1e3, {"k"}},
        {DIMENSION_COUNT, 1e6, {"mil"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        for (size_t j = 0; units[i].dimension == dimension && units[i].names[j]; j++)
            if (g_ascii_strcasecmp(unit, units[i].names[j]) == 0)
                return units[i].size;
    return 0;
}

struct instant instant_from_ns(long double ns)
{
    if (!(ns > -SCAN_LIMIT_NS && ns < WALL_LIMIT_NS))
        return (struct instant){NONE};
    return (struct instant){llroundl(ns), ns >= SCAN_LIMIT_NS};
}
