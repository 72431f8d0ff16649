#include "profiler/events/memory_events.h"

#include "profiler/events/event_name.h"
#include "schema/series_names.h"

#define USE_METAL "Record on the host, or on a bare-metal instance."
#define USE_PMU "Use bare metal, or a virtual machine that is given the whole PMU."
#define REPORT "Send the output of 'stallscope doctor --memory' to stallscope's maintainers."

void traffic_choice_clear(struct traffic_choice *choice)
{
    g_clear_pointer(&choice->reason, g_free);
}

G_GNUC_PRINTF(3, 4)
static void explain(struct traffic_choice *choice, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(choice->reason);
    choice->reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    choice->remedy = remedy;
}

static void explain_refusal(struct traffic_choice *choice, const struct processor *processor,
                            const char *what, const GError *error)
{
    if (error->code == STALL_ERROR_PERMISSION)
        explain(choice, "Run as root, with CAP_PERFMON.", "permission for %s is denied", what);
    else if (error->code == STALL_ERROR_UNSUPPORTED && processor->is_guest)
        explain(choice, USE_PMU, "this virtual machine does not offer %s", what);
    else
        explain(choice, REPORT, "%s cannot be opened: %s", what, error->message);
}

static void clear_counter(void *data)
{
    struct traffic_counter *counter = data;
    g_free(counter->detail);
    g_array_unref(counter->events);
}

static GArray *counters_new(void)
{
    GArray *counters = g_array_new(false, false, sizeof(struct traffic_counter));
    g_array_set_clear_func(counters, clear_counter);
    return counters;
}

// If it fails, `choice` says why.
static bool open_fill(const char *sysfs, const struct processor *processor, const char *name,
                      const struct traffic_opener *opener, struct traffic_choice *choice)
{
    GArray *events = event_name_encode(sysfs, name, NULL);
    if (!events) {
        explain(choice, USE_PMU, "the kernel does not offer %s here", name);
        return false;
    }
    g_autoptr(GArray) counters = counters_new();
    struct traffic_counter counter = {SERIES_TARGET_DRAM, g_strdup(name), CACHE_LINE_BYTES, events};
    g_array_append_val(counters, counter);
    g_autoptr(GError) error = NULL;
    if (opener->open(opener->data, counters, &error))
        return true;
    explain_refusal(choice, processor, name, error);
    return false;
}

struct traffic_choice traffic_open_own(const char *sysfs, const struct traffic_opener *opener)
{
    struct processor processor = processor_identify(sysfs);
    const struct memory_model *model = memory_model_find(&processor);
    struct traffic_choice choice = {TRAFFIC_ABSENT};
    if (pmu_core_kinds(sysfs) == 0) {
        explain(&choice, USE_PMU, "the processor's counters are not offered here");
        return choice;
    }
    if (!model->fills[0])
        explain(&choice, REPORT, "no event for it is known on this processor (%s)", processor.id);
    for (size_t i = 0; i < G_N_ELEMENTS(model->fills) && model->fills[i]; i++) {
        const struct fill_events *fills = model->fills[i];
        if (!open_fill(sysfs, &processor, fills->names[0], opener, &choice))
            continue;
        choice.source = fills->source;
        choice.trust = fills->trust;
        if (fills->names[1] && !open_fill(sysfs, &processor, fills->names[1], opener, &choice))
            choice.trust = MIN(choice.trust, TRAFFIC_PARTIAL);
        if (choice.trust == TRAFFIC_UNPROVEN)
            explain(&choice, REPORT, "%s is not known to count just the lines from memory",
                    fills->names[0]);
        break;
    }
    return choice;
}

static int socket_of(const GArray *events, guint index)
{
    return MAX(0, g_array_index(events, struct pmu_event, index).socket);
}

// Adds a counter for each socket. False if some controller lacks one of the events.
static bool add_sockets(const char *sysfs, const char *pmu, const char *const *terms,
                        const char *series, int bytes, GArray *counters)
{
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct pmu_event));
    for (int i = 0; i < CONTROLLER_TERMS && terms[i]; i++)
        if (!pmu_encode(sysfs, pmu, terms[i], events, NULL))
            return false;
    for (int left = (int)events->len, socket = 0; left > 0; socket++) {
        g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(struct pmu_event));
        for (guint i = 0; i < events->len; i++)
            if (socket_of(events, i) == socket)
                g_array_append_val(boxes, g_array_index(events, struct pmu_event, i));
        if (boxes->len == 0)
            continue;
        left -= (int)boxes->len;
        struct traffic_counter counter = {series, g_strdup_printf("socket %d", socket),
                                          bytes ? bytes : CACHE_LINE_BYTES,
                                          g_steal_pointer(&boxes)};
        g_array_append_val(counters, counter);
    }
    return true;
}

// NULL if the machine has no such controllers.
static GArray *encode_controllers(const char *sysfs, const struct controller_events *kind)
{
    g_autoptr(GArray) counters = counters_new();
    bool has_all =
        add_sockets(sysfs, kind->pmu, kind->reads, SERIES_DRAM_READ, kind->read_bytes, counters) &&
        add_sockets(sysfs, kind->pmu, kind->writes, SERIES_DRAM_WRITE, kind->write_bytes,
                    counters) &&
        add_sockets(sysfs, kind->pmu, kind->sums, SERIES_DRAM_SUM, 0, counters);
    return has_all ? g_steal_pointer(&counters) : NULL;
}

struct traffic_choice traffic_open_machine(const char *sysfs, const struct traffic_opener *opener)
{
    struct processor processor = processor_identify(sysfs);
    const struct memory_model *model = memory_model_find(&processor);
    const struct controller_events *kind = model->controllers;
    g_autoptr(GArray) counters = kind ? encode_controllers(sysfs, kind) : NULL;
    for (size_t i = 0; !counters && (kind = memory_named_controllers[i]); i++)
        counters = encode_controllers(sysfs, kind);

    struct traffic_choice choice = {TRAFFIC_ABSENT};
    g_autoptr(GError) error = NULL;
    if (!counters && processor.is_guest) {
        explain(&choice, USE_METAL, "a virtual machine does not see the memory controllers");
    } else if (!counters) {
        explain(&choice, model->driver_remedy, "the kernel shows no memory controllers");
    } else if (!opener->open(opener->data, counters, &error)) {
        explain_refusal(&choice, &processor, kind->pmu, error);
    } else {
        choice = (struct traffic_choice){TRAFFIC_UNPROVEN, kind->source};
        if (processor.is_guest)
            explain(&choice, USE_METAL, "a virtual machine's %s may not be the host's", kind->pmu);
        else if (kind != model->controllers)
            explain(&choice, REPORT, "%s is not known to count all of it on this processor (%s)",
                    kind->pmu, processor.id);
        else
            choice.trust = TRAFFIC_SOUND;
    }
    return choice;
}
