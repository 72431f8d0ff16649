#include "profiler/import/text/scan.h"

bool scan_past(const char **at, const char *text)
{
    const char *found = strstr(*at, text);
    if (found)
        *at = found + strlen(text);
    return found != NULL;
}

bool scan_any(const char **at, const char *characters)
{
    size_t length = strspn(*at, characters);
    *at += length;
    return length > 0;
}

bool scan_blanks(const char **at)
{
    return scan_any(at, " \t");
}

bool scan_integer(const char **at, int64_t *number)
{
    if (!g_ascii_isdigit(**at))
        return false;
    char *end;
    uint64_t value = g_ascii_strtoull(*at, &end, 10);
    if (value > INT64_MAX)
        return false;
    *number = (int64_t)value;
    *at = end;
    return true;
}

static bool scan_below(const char **at, int64_t unit_ns, int64_t limit_ns, int64_t *time_ns)
{
    const char *next = *at;
    int64_t whole;
    if (!scan_integer(&next, &whole) || whole >= limit_ns / unit_ns)
        return false;
    *time_ns = whole * unit_ns;
    if ((*next == '.' || *next == ',') && g_ascii_isdigit(next[1]))
        for (next++; g_ascii_isdigit(*next); next++)
            *time_ns += (*next - '0') * (unit_ns /= 10);
    *at = next;
    return true;
}

bool scan_decimal(const char **at, int64_t unit_ns, int64_t *time_ns)
{
    return scan_below(at, unit_ns, SCAN_LIMIT_NS, time_ns);
}

bool scan_seconds(const char **at, int64_t *time_ns)
{
    return scan_below(at, NS_PER_S, WALL_LIMIT_NS, time_ns);
}
