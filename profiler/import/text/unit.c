#include "profiler/import/text/unit.h"

#include <glib.h>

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
