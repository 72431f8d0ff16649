#include "profiler/import/text/prefix.h"

#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"

#include <jansson.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z DIGITS "_.-"

static void add_to_stream(struct prefix *prefix, const char *start, const char *end)
{
    size_t used = strlen(prefix->stream);
    size_t length = MIN((size_t)(end - start), sizeof prefix->stream - used - 1);
    memcpy(prefix->stream + used, start, length);
    prefix->stream[used + length] = 0;
}

static const char *member(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

// Docker's json-file driver, and journalctl -o json.
static bool unwrap_json(GString *text, struct prefix *prefix)
{
    if (text->str[0] != '{' || (!strstr(text->str, "\"log\"") && !strstr(text->str, "\"MESSAGE\"")))
        return false;
    json_t *object = json_loadb(text->str, text->len, 0, NULL);
    bool docker = json_is_string(json_object_get(object, "log"));
    bool wrapped = docker || json_is_string(json_object_get(object, "MESSAGE"));
    if (wrapped) {
        g_string_assign(text, member(object, docker ? "log" : "MESSAGE"));
        const char *time = member(object, docker ? "time" : "__REALTIME_TIMESTAMP");
        const char *pid = member(object, "_PID");
        struct date date;
        int64_t time_us;
        if (docker && date_scan(&time, &date))
            prefix->wall_ns = date_wall_ns(&date, NULL);
        else if (scan_integer(&time, &time_us) && time_us < WALL_LIMIT_NS / NS_PER_US)
            prefix->wall_ns = time_us * NS_PER_US;
        add_to_stream(prefix, pid, pid + strlen(pid));
        scan_integer(&pid, &prefix->pid);
        // Docker splits a line at 16 KiB.
        prefix->continues = docker && text->len >= 16000 && text->str[text->len - 1] != '\n';
        while (text->len && strchr("\r\n", text->str[text->len - 1]))
            g_string_truncate(text, text->len - 1);
    }
    json_decref(object);
    return wrapped;
}

// kubectl logs --prefix: "[pod/api-0/api] "
static bool scan_pod(const char **at, struct prefix *prefix)
{
    const char *next = *at;
    if (!scan_text(&next, "[pod/") || !scan_past(&next, "]"))
        return false;
    add_to_stream(prefix, *at + 1, next - 1);
    *at = next + (*next == ' ');
    return true;
}

// docker compose logs: "api-1  | "
static void scan_service(const char **at, struct prefix *prefix)
{
    if (!g_ascii_isalpha(**at))
        return;
    const char *end = *at + strspn(*at, NAME_CHARACTERS), *next = end;
    if (!scan_blanks(&next) || !scan_text(&next, "|") || (*next && !scan_text(&next, " ")))
        return;
    add_to_stream(prefix, *at, end);
    *at = next;
}

// After a time, journald and syslog have " host api[4121]: ".
static bool scan_unit(const char **at, struct prefix *prefix)
{
    const char *host = *at, *next;
    if (!scan_text(&host, " ") || !g_ascii_isalnum(*host))
        return false;
    next = host + strspn(host, NAME_CHARACTERS);
    if (!scan_text(&next, " ") || !g_ascii_isalnum(*next))
        return false;
    next += strspn(next, NAME_CHARACTERS "/@");
    int64_t pid = NONE;
    if (scan_text(&next, "[") && !(scan_integer(&next, &pid) && scan_text(&next, "]")))
        return false;
    const char *end = next;
    if (!scan_text(&next, ":") || (*next && !scan_text(&next, " ")))
        return false;
    add_to_stream(prefix, host, end);
    prefix->pid = pid;
    *at = next;
    return true;
}

// After a time, a Kubernetes node's files have " stderr F ", or P for a part of a line.
static bool scan_container(const char **at, struct prefix *prefix)
{
    const char *next = *at;
    if ((!scan_text(&next, " stdout ") && !scan_text(&next, " stderr ")) ||
        (*next != 'F' && *next != 'P') || (next[1] && next[1] != ' '))
        return false;
    prefix->continues = *next == 'P';
    *at = next + 1 + (next[1] == ' ');
    return true;
}

// journalctl -o short-monotonic and short-unix.
static bool scan_seconds_and_unit(const char **at, struct prefix *prefix)
{
    const char *next = *at;
    bool bracketed = scan_text(&next, "[");
    if (bracketed)
        scan_blanks(&next);
    if (!scan_integer(&next, &(int64_t){0}) || !scan_text(&next, ".") ||
        !scan_integer(&next, &(int64_t){0}) || (bracketed && !scan_text(&next, "]")) ||
        !scan_unit(&next, prefix))
        return false;
    *at = next;
    return true;
}

// Returns whether what it passed over is certain to be a prefix.
static bool scan_stamp(const char **at, struct prefix *prefix)
{
    const char *next = *at;
    struct date date;
    const char *colon = strchr(next, ':'); // most lines show at a glance that they have no time
    if (!colon || !g_ascii_isdigit(colon[1]) || !date_scan(&next, &date) || !date.day ||
        !date.has_time)
        return scan_seconds_and_unit(at, prefix);
    bool certain = scan_container(&next, prefix) || scan_unit(&next, prefix);
    // The time alone is what --timestamps adds.
    if (!certain && !(date.has_zone && (!*next || scan_text(&next, " "))))
        return false;
    // Whole seconds are too coarse to place a pause.
    if (memchr(*at, '.', strspn(*at, DIGITS "-T:.")))
        prefix->wall_ns = date_wall_ns(&date, NULL);
    *at = next;
    return certain;
}

void prefix_read(GString *text, struct prefix *prefix)
{
    *prefix = (struct prefix){.wall_ns = NONE, .pid = NONE};
    if (text->str[0] == '\t' || unwrap_json(text, prefix))
        return;
    const char *at = text->str;
    if (scan_pod(&at, prefix))
        prefix->certain = at - text->str;
    else
        scan_service(&at, prefix);
    if (scan_stamp(&at, prefix))
        prefix->certain = at - text->str;
    prefix->length = at - text->str;
}
