// The format has no gaps in a counter, so one keeps its last value where it was not read.
#include "tools/export/trace_events.h"

#include <inttypes.h>

#define FIRST_SPARE_ID 5000000 // above PID_MAX_LIMIT, 2^22

// In UTF-8: Perfetto refuses a whole trace for one escaped surrogate pair.
static void print_json(FILE *out, const char *key, json_t *value)
{
    fprintf(out, ",\"%s\":", key);
    json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
}

// In microseconds, and not by way of a double, so that slices that touch never overlap.
static void print_time(FILE *out, const char *key, int64_t time_ns)
{
    fprintf(out, ",\"%s\":%s%jd.%03jd", key, time_ns < 0 ? "-" : "", imaxabs(time_ns / NS_PER_US),
            imaxabs(time_ns % NS_PER_US));
}

static void open_event(struct trace_events *events, char phase, struct trace_track track,
                       const char *name)
{
    fprintf(events->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64,
            events->count++ ? "," : "", phase, track.pid, track.tid);
    print_json(events->out, "name", value_text(name));
}

static void close_event(struct trace_events *events, json_t *details)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(details, next, key, value) if (json_is_null(value))
        json_object_del(details, key);
    if (json_object_size(details) > 0)
        print_json(events->out, "args", details);
    else
        json_decref(details);
    fputc('}', events->out);
}

struct trace_events trace_events_begin(FILE *out, int64_t origin_ns, json_t *about)
{
    fputs("{\"displayTimeUnit\":\"ms\"", out);
    print_json(out, "otherData", about);
    fputs(",\"traceEvents\":[", out);
    return (struct trace_events){out, origin_ns, .spare_id = FIRST_SPARE_ID};
}

void trace_events_end(struct trace_events *events)
{
    fputs("\n]}\n", events->out);
}

int64_t trace_events_process(struct trace_events *events, int64_t pid, const char *name)
{
    pid = pid == NONE ? events->spare_id++ : pid;
    open_event(events, 'M', (struct trace_track){pid, pid}, "process_name");
    close_event(events, json_pack("{so}", "name", value_text(name && *name ? name : "process")));
    return pid;
}

struct trace_track trace_events_track(struct trace_events *events, int64_t pid, int64_t tid,
                                      const char *name)
{
    struct trace_track track = {pid, tid == NONE ? events->spare_id++ : tid};
    open_event(events, 'M', track, "thread_name");
    close_event(events, json_pack("{so}", "name", value_text(name && *name ? name : "thread")));
    // What is said of the whole process stands above its threads.
    open_event(events, 'M', track, "thread_sort_index");
    close_event(events, json_pack("{si}", "sort_index", tid == NONE ? -1 : 0));
    return track;
}

void trace_events_slice(struct trace_events *events, struct trace_track track, const char *name,
                        struct span span, json_t *details)
{
    open_event(events, span_length(span) > 0 ? 'X' : 'i', track, name);
    print_time(events->out, "ts", span.start_ns - events->origin_ns);
    if (span_length(span) > 0)
        print_time(events->out, "dur", span_length(span));
    close_event(events, details);
}

void trace_events_counter(struct trace_events *events, int64_t pid, const char *name,
                          int64_t time_ns, double value)
{
    open_event(events, 'C', (struct trace_track){pid, pid}, name);
    print_time(events->out, "ts", time_ns - events->origin_ns);
    close_event(events, json_pack("{so}", "value", value_real(value)));
}
