// The section `requests`.
#include "analyzers/spikes/requests.h"
#include "tools/sections.h"

static json_t *with_latency(json_t *object, const struct latency *latency)
{
    json_object_update_new(
        object, json_pack("{so so so so so}", "count", value_integer(latency->count), "timed_count",
                          value_integer(latency->timed_count), "p50_ns",
                          value_integer(latency->p50_ns), "p99_ns", value_integer(latency->p99_ns),
                          "max_ns", value_integer(latency->max_ns)));
    return object;
}

static int64_t count_outcome(const struct requests *requests, enum request_outcome outcome)
{
    int64_t count = 0;
    for (guint i = 0; i < requests->slow->len; i++)
        count += g_array_index(requests->slow, struct slow_request, i).outcome == outcome;
    return count;
}

static json_t *build_requests(struct analysis *analysis)
{
    const struct requests *requests = requests_of(analysis);
    if (!requests)
        return json_null();
    json_t *ports = json_array(), *listeners = json_array();
    for (guint i = 0; i < requests->listeners->len; i++) {
        const struct listener_latency *listener =
            &g_array_index(requests->listeners, struct listener_latency, i);
        const char *name = analysis->recording->resources[listener->listener_id].name;
        guint64 port;
        if (name && name[0] == ':' &&
            g_ascii_string_to_unsigned(name + 1, 10, 1, UINT16_MAX, &port, NULL))
            json_array_append_new(ports, value_integer((int64_t)port));
        json_array_append_new(listeners, with_latency(json_pack("{so}", "name", value_text(name)),
                                                      &listener->latency));
    }
    json_t *section =
        with_latency(json_pack("{ss so}", "evidence", evidence_names[requests->evidence],
                               "covered_ns", value_integer(spans_length(requests->covered))),
                     &requests->latency);
    json_object_update_new(
        section, json_pack("{so so so so so}", "resumed", value_integer(requests->resumed),
                           "unanswered", value_integer(count_outcome(requests, REQUEST_UNANSWERED)),
                           "waiting", value_integer(count_outcome(requests, REQUEST_WAITING)),
                           "ports", ports, "listeners", listeners));
    return section;
}

static void print_requests(struct text *text, const json_t *requests)
{
    const json_t *listeners = json_object_get(requests, "listeners");
    if (json_array_size(listeners) == 0)
        return;
    text_heading(text, "%12s %9s %9s %9s  %s", "Requests", "median", "p99", "longest", "listener");
    for (size_t i = 0; i < text_rows(text, listeners); i++) {
        const json_t *listener = json_array_get(listeners, i);
        text_row(text, STYLE_PLAIN, "%12s %9s %9s %9s  %s",
                 words_measure(UNIT_NUMBER, (double)member_integer(listener, "count")).text,
                 words_duration(member_integer(listener, "p50_ns")).text,
                 words_duration(member_integer(listener, "p99_ns")).text,
                 words_duration(member_integer(listener, "max_ns")).text,
                 member_text(listener, "name") ?: "other listeners");
    }
    if (member_integer(requests, "timed_count") < 0.99 * member_integer(requests, "count"))
        text_row(text, STYLE_PLAIN,
                 "  Of the quick ones, only a part was timed: %s requests in all.",
                 words_measure(UNIT_NUMBER, (double)member_integer(requests, "timed_count")).text);
}

const struct section requests_section = {.name = "requests",
                                         .needs = SOURCE_BIT(SOURCE_REQUESTS),
                                         .build = build_requests,
                                         .print = print_requests};
