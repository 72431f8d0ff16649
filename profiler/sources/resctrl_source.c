// The memory traffic of the resctrl groups that exist when the recording starts. A group need not
// be the target, so the figures are shown and no verdict rests on them.
#include "profiler/events/pmu.h"
#include "profiler/events/resctrl.h"
#include "profiler/session/session.h"
#include "profiler/sources/polling.h"

// Each reading interrupts a CPU of each cache, and the rings wait meanwhile.
#define MOST_GROUPS 32

struct group_traffic {
    struct writer *writer;
    GArray *groups; // struct resctrl_group
    struct series series[MOST_GROUPS];
    int64_t due_ns;
};

static void *resctrl_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct group_traffic *self = g_new0(struct group_traffic, 1);
    self->writer = session_writer(session);
    self->groups = resctrl_groups(pmu_sysfs());
    g_array_set_size(self->groups, MIN(self->groups->len, MOST_GROUPS));
    for (guint i = 0; i < self->groups->len; i++)
        self->series[i] =
            (struct series){.name = SERIES_DRAM_GROUP,
                            .detail = g_array_index(self->groups, struct resctrl_group, i).name,
                            .unit = "bytes",
                            .scale = 1};
    return self;
}

static void resctrl_tick(void *data, int64_t now_ns)
{
    struct group_traffic *self = data;
    if (self->groups->len == 0 || now_ns < self->due_ns)
        return;
    int64_t before_ns = polling_cpu_ns();
    for (guint i = 0; i < self->groups->len; i++) {
        double bytes = resctrl_read_bytes(&g_array_index(self->groups, struct resctrl_group, i));
        if (bytes >= 0)
            polling_put_value(self->writer, &self->series[i], now_ns, bytes);
    }
    self->due_ns = polling_due_ns(now_ns, polling_cpu_ns() - before_ns);
}

static void resctrl_free(void *data)
{
    struct group_traffic *self = data;
    g_array_unref(self->groups);
    g_free(self);
}

const struct source_class resctrl_source = {
    .open = resctrl_open,
    .tick = resctrl_tick,
    .tick_ns = POLL_PERIOD_NS,
    .free = resctrl_free,
};
