// The log of JDK 8 and earlier. A pause is stamped at its start and ends where its bracket closes,
// perhaps many lines on:
//   2024-01-31T12:00:00.123+0100: 2.998: [GC (Allocation Failure) [PSYoungGen: ...], 0.0103 secs]
#include "profiler/import/jvm/jvm_line.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"

#define STOPPED "Total time for which application threads were stopped"

// Reads "DATE: UPTIME: #ID: " backwards from `end`, since anything may stand before it.
static void read_stamps(const char *text, const char *end, struct jvm_stamp *stamp)
{
    enum { STAMP_LIMIT = 3, DATE_BYTES = 28 };
    *stamp = (struct jvm_stamp){NONE, true, NONE, NS_PER_MS};
    for (int i = 0; i < STAMP_LIMIT && end - text > 2 && memcmp(end - 2, ": ", 2) == 0; i++) {
        end -= 2;
        const char *start = end - MIN(end - text, DATE_BYTES), *at = start;
        struct date date;
        if (date_scan(&at, &date) && at == end && date.has_zone) {
            stamp->wall_ns = date_wall_ns(&date, NULL);
            return;
        }
        for (start = end; start > text && strchr(DIGITS ".,#", start[-1]);)
            start--;
        int64_t uptime_ns;
        at = start;
        // Uptime has three decimals, and a date's seconds follow a colon.
        if (stamp->steady_ns == NONE && end - start > 4 && !g_ascii_isdigit(end[-4]) &&
            (start == text || start[-1] != ':') && scan_decimal(&at, NS_PER_S, &uptime_ns) &&
            at == end)
            stamp->steady_ns = uptime_ns;
        end = start;
    }
}

static bool opens_pause(const char *text, const char *bracket)
{
    const char *at = bracket;
    if (scan_text(&at, "[Full GC") || scan_text(&at, "[Pause "))
        return true;
    if (!scan_text(&at, "[GC"))
        return false;
    bool parted = scan_blanks(&at);
    if ((!*at && !parted) || (*at && strchr("([-" DIGITS, *at)) || scan_text(&at, "pause") ||
        scan_text(&at, "remark") || scan_text(&at, "cleanup"))
        return true;
    // Many flags print their own words straight after it: "[GCAdaptiveSizePolicy::", "[GC TLAB:".
    struct jvm_stamp stamp;
    read_stamps(text, bracket, &stamp);
    return jvm_stamp_has_time(&stamp) && !scan_text(&at, "concurrent") &&
           !scan_text(&at, "ref-proc");
}

// The first bracket from `from` on that opens a pause, or NULL.
static const char *find_opening(const char *text, const char *from)
{
    const char *at = strchr(from, '[');
    while (at && !opens_pause(text, at))
        at = strchr(at + 1, '[');
    return at;
}

// A name runs up to the first figure, bracket or comma outside parentheses. A colon there belongs
// to some flag's words, which are no part of it.
static const char *end_of_name(const char *start)
{
    const char *end = start, *known_end = start + strcspn(start, "C") + 1; // after "GC"
    for (int depth = 0; *end && (depth > 0 || !strchr(DIGITS "[],:", *end)); end++) {
        depth += (*end == '(') - (*end == ')');
        known_end = *end == ')' ? end + 1 : known_end;
    }
    return *end == ':' && known_end < end ? known_end : end;
}

static void begin_pause(const char *text, const char *bracket, struct jvm_open_pause *open)
{
    open->pause =
        (struct jvm_line){.event = JVM_PAUSE, .stamps_start = true, .sync_ns = NONE, .cycle = NONE};
    read_stamps(text, bracket, &open->pause.stamp);
    jvm_line_name(&open->pause, bracket + 1, end_of_name(bracket + 1));
    // This is CMS's remark, inside which -XX:+CMSScavengeBeforeRemark collects.
    open->may_nest = strstr(bracket, "[YG occupancy") && !find_opening(text, bracket + 1);
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

static void end_pause(const char *text, const char *bracket, struct jvm_open_pause *open,
                      struct jvm_line *line)
{
    *line = open->pause;
    // Shenandoah stamps a pause at its end if it has announced the start.
    line->stamps_start = !open->announced;
    open->announced = ends_with(text, bracket, ", start");
    if (open->announced)
        line->event = JVM_CYCLE;
    else if (!(ends_with(text, bracket, " secs") &&
               jvm_number_before(text, bracket - 5, NS_PER_S, &line->duration_ns)) &&
             !(ends_with(text, bracket, " ms") &&
               jvm_number_before(text, bracket - 3, NS_PER_MS, &line->duration_ns)))
        line->event = JVM_UNREADABLE;
}

// The next bracket, or NULL. A range of addresses, "[0x1000, 0x2000)", has none that counts.
static const char *find_bracket(const char *at)
{
    while ((at = strpbrk(at, "[]")) && strncmp(at, "[0x", 3) == 0 &&
           at[1 + strcspn(at + 1, "[])")] == ')')
        at++;
    return at;
}

// What stands at the top and the bottom of a file:
//   2024-01-31 12:00:00 GC log file created /var/log/gc.log.2
static enum jvm_event read_margin(const char *text, struct jvm_line *line)
{
    const char *at = text;
    if (g_str_equal(text, "Heap"))
        return JVM_EXIT;
    if (scan_text(&at, "CommandLine flags:"))
        return scan_past(&at, "NumberOfGCLogFiles=") && scan_integer(&at, &line->count)
                   ? JVM_FILES
                   : JVM_NOTHING;
    if (scan_past(&at, " VM (") && scan_past(&at, ") for ") && scan_past(&at, " JRE ("))
        return JVM_HEADER;
    struct date date;
    at = text;
    if (!strstr(text, " GC log ") || !date_scan(&at, &date))
        return JVM_NOTHING;
    bool opens = scan_text(&at, " GC log file created ");
    const char *dot = opens || scan_past(&at, "Saved as ") ? strrchr(at, '.') : NULL;
    if (!dot || !scan_text(&dot, ".") || !scan_integer(&dot, &line->count))
        return JVM_NOTHING;
    line->stamp.wall_ns = date_wall_ns(&date, NULL);
    return opens ? JVM_OPENED : JVM_CLOSED;
}

const char *jvm_legacy_parse(const char *text, struct jvm_open_pause *open, struct jvm_line *line)
{
    const char *opening = find_opening(text, text), *stopped = strstr(text, STOPPED);
    line->event = opening || stopped ? JVM_NOTHING : read_margin(text, line);
    if (line->event != JVM_NOTHING)
        return text;
    // A pause that begins a line shows that the open one never ended, unless that expects it.
    bool afresh = opening && (!open->depth || (opening == strchr(text, '[') && !open->may_nest));
    open->may_nest &= !opening;
    if (open->depth && (afresh || (stopped && !strchr(text, ']')))) {
        open->depth = 0;
        open->abandoned = true;
    }
    if (afresh)
        begin_pause(text, opening, open);
    for (const char *at = afresh ? opening : text;
         (afresh || open->depth) && (at = find_bracket(at)); at++) {
        open->depth += *at == '[' ? open->depth < INT_MAX : -1;
        if (open->depth == 0) {
            end_pause(text, at, open, line);
            return at;
        }
    }
    const char *message = stopped ? stopped : strchr(text, '[');
    read_stamps(text, message ? message : text, &line->stamp);
    if (afresh)
        line->event = JVM_CYCLE;
    return stopped ? stopped : text;
}
