#include "tools/doctor_memory.h"

#include "tools/render/values.h"

#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>

static json_t *choice_json(const struct traffic_choice *choice)
{
    static const char *const trusts[] = {[TRAFFIC_ABSENT] = "absent",
                                         [TRAFFIC_UNPROVEN] = "unproven",
                                         [TRAFFIC_PARTIAL] = "partial",
                                         [TRAFFIC_SOUND] = "sound"};
    return json_pack("{ss so so}", "trust", trusts[choice->trust], "source",
                     value_text(choice->source), "reason", value_text(choice->reason));
}

static json_t *encodings_json(const GArray *events)
{
    json_t *list = json_array();
    for (guint i = 0; events && i < events->len; i++) {
        const struct pmu_event *event = &g_array_index(events, struct pmu_event, i);
        const struct perf_event_attr *attr = &event->attr;
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "type=%u,config=0x%llx", attr->type, attr->config);
        if (attr->config1 || attr->config2)
            g_string_append_printf(text, ",config1=0x%llx,config2=0x%llx", attr->config1,
                                   attr->config2);
        if (event->cpu >= 0)
            g_string_append_printf(text, ",cpu=%d", event->cpu);
        json_array_append_new(list, value_text(text->str));
    }
    return list;
}

static json_t *parts_json(const struct traffic_trial *trial)
{
    json_t *list = json_array();
    for (guint i = 0; i < trial->parts->len; i++) {
        const struct trial_part *part = &g_array_index(trial->parts, struct trial_part, i);
        struct trial_count loads = {NAN, NAN, NAN}, stores = loads;
        if (!part->error) {
            loads = trial_count_in(part->readings, PHASE_LOADS);
            stores = trial_count_in(part->readings, PHASE_STORES);
        }
        json_array_append_new(
            list, json_pack("{ss so si so so so so so}", "series", part->series, "name",
                            value_text(part->detail), "bytes_per_count", part->bytes, "encodings",
                            encodings_json(part->events), "error", value_text(part->error),
                            "loads_bytes", value_real(loads.bytes), "stores_bytes",
                            value_real(stores.bytes), "running_share",
                            value_real(fmin(loads.running_share, stores.running_share))));
    }
    return list;
}

static json_t *figures_json(const GArray *figures)
{
    json_t *list = json_array();
    for (guint i = 0; i < figures->len; i++) {
        const struct trial_figure *figure = &g_array_index(figures, struct trial_figure, i);
        json_array_append_new(
            list, json_pack("{ss ss so so so so so}", "series", figure->series, "agreement",
                            agreement_names[figure->agreement], "expected_bytes",
                            value_real(figure->expected_bytes), "counted_bytes",
                            value_real(figure->count.bytes), "background_bytes",
                            value_real(figure->count.background_bytes), "tolerance",
                            value_real(figure->tolerance), "running_share",
                            value_real(figure->count.running_share)));
    }
    return list;
}

json_t *doctor_memory_json(const struct traffic_trial *trial)
{
    struct processor processor = processor_identify(trial->sysfs);
    struct utsname system = {0};
    uname(&system);
    g_autoptr(GPtrArray) names = pmu_list(trial->sysfs);
    json_t *pmus = json_array();
    for (guint i = 0; i < names->len; i++)
        json_array_append_new(pmus, value_text(names->pdata[i]));
    const struct memory_stream_size *size = &trial->size;
    const struct member members[] = {
        {"processor", value_text(processor.id)},
        {"model", value_text(memory_model_find(&processor)->name)},
        {"hypervisor", json_boolean(processor.is_guest)},
        {"kernel", value_text(system.release)},
        {"version", value_text(PACKAGE_VERSION)},
        {"pmus", pmus},
        {"own", choice_json(&trial->own)},
        {"all", choice_json(&trial->machine)},
        {"buffer_bytes", value_integer(size->bytes ? (int64_t)size->bytes : NONE)},
        {"cache_bytes", value_integer(size->cache_bytes ? (int64_t)size->cache_bytes : NONE)},
        {"figures", figures_json(trial->figures)},
        {"counters", parts_json(trial)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static void print_counter(struct text *text, const json_t *counter)
{
    g_autofree char *lead = g_strdup_printf("  %-13s", member_text(counter, "series"));
    g_autofree char *indent = g_strnfill(strlen(lead), ' ');
    g_autofree char *encodings = member_list(counter, "encodings");
    const char *name = member_text(counter, "name"), *error = member_text(counter, "error");
    if (error)
        text_paragraph(text, STYLE_PLAIN, lead, "%s: %s", name, error);
    else
        text_paragraph(text, STYLE_PLAIN, lead,
                       "%s: %.0f MB during the loads and %.0f MB during the stores, at %" PRId64
                       " B a count, running %.0f%% of the time",
                       name, member_real(counter, "loads_bytes") / 1e6,
                       member_real(counter, "stores_bytes") / 1e6,
                       member_integer(counter, "bytes_per_count"),
                       100 * member_real(counter, "running_share"));
    if (*encodings)
        text_paragraph(text, STYLE_FAINT, indent, "%s", encodings);
}

void doctor_memory_print(struct text *text, const json_t *memory)
{
    text_heading(text, "Memory counters, for a bug report");
    text_paragraph(text, STYLE_PLAIN, "  processor    ", "%s (%s)%s",
                   member_text(memory, "processor"), member_text(memory, "model"),
                   json_is_true(json_object_get(memory, "hypervisor")) ? ", under a hypervisor"
                                                                       : "");
    text_paragraph(text, STYLE_PLAIN, "  software     ", "Linux %s, stallscope %s",
                   member_text(memory, "kernel"), member_text(memory, "version"));
    g_autofree char *pmus = member_list(memory, "pmus");
    text_paragraph(text, STYLE_PLAIN, "  PMUs         ", "%s", *pmus ? pmus : "none");
    int64_t buffer_bytes = member_integer(memory, "buffer_bytes");
    if (buffer_bytes == NONE)
        text_paragraph(text, STYLE_PLAIN, "  stream       ", "none, as no counter opens");
    else
        text_paragraph(text, STYLE_PLAIN, "  stream       ",
                       "through %" PRId64 " MiB, past %" PRId64 " MiB of known cache",
                       buffer_bytes >> 20, MAX(0, member_integer(memory, "cache_bytes")) >> 20);
    size_t i;
    const json_t *counter;
    json_array_foreach (json_object_get(memory, "counters"), i, counter)
        print_counter(text, counter);
}
