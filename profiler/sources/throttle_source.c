// The intervals in which a cgroup's CPU quota held the target back.
#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/sources/cgroup.h"
#include "profiler/sources/membership.h"
#include "profiler/sources/polling.h"

// A quota's period is 100 ms by default, and its throttled time is booked as each period begins.
#define PERIOD_NS (10 * NS_PER_MS)

// What is known of one cgroup.
struct limits {
    bool visible;
    GArray *quotas;    // struct cgroup_quota; NULL if there can be none, or it is not visible
    GArray *totals_ns; // int64_t: each quota's throttled time; NONE if it could not be read
    int64_t polled_ns;
};

struct throttles {
    struct session *session;
    struct membership *membership;
    GHashTable *coverage; // struct coverage by struct live_process
    int64_t due_ns;
};

static void limits_free(void *data)
{
    struct limits *limits = data;
    g_clear_pointer(&limits->quotas, g_array_unref);
    g_clear_pointer(&limits->totals_ns, g_array_unref);
    g_free(limits);
}

// Writes a row for the quota whose throttled time rose most, ending no later than `limit_ns`.
static void poll_cgroup(struct throttles *throttles, const struct cgroup *cgroup, int64_t limit_ns)
{
    struct limits *limits = cgroup->data;
    struct throttle row = {.start_ns = limits->polled_ns};
    for (size_t i = 0; limits->quotas && i < limits->quotas->len; i++) {
        const struct cgroup_quota *quota = &g_array_index(limits->quotas, struct cgroup_quota, i);
        int64_t *before_ns = &g_array_index(limits->totals_ns, int64_t, i), total_ns;
        if (!cgroup_throttled(quota->stat_path, &total_ns))
            continue;
        if (*before_ns != NONE && total_ns - *before_ns > row.throttled_ns) {
            row.throttled_ns = total_ns - *before_ns;
            row.quota_ns = quota->quota_ns;
            row.period_ns = quota->period_ns;
        }
        *before_ns = total_ns;
    }
    limits->polled_ns = clock_now_ns();
    row.end_ns = MIN(limits->polled_ns, limit_ns);
    if (!row.throttled_ns || row.end_ns <= row.start_ns)
        return;
    session_hurry(throttles->session);
    for (size_t i = 0; i < cgroup->members->len; i++) {
        row.process_id = ((const struct live_process *)cgroup->members->pdata[i])->row.id;
        writer_put(session_writer(throttles->session), TABLE_THROTTLE, &row);
    }
}

// A quota that was there before keeps its total, so that no rise falls between two polls.
static void adopt_quotas(struct limits *limits, GArray *quotas)
{
    g_autoptr(GArray) old_quotas = g_steal_pointer(&limits->quotas);
    g_autoptr(GArray) old_totals_ns = g_steal_pointer(&limits->totals_ns);
    limits->quotas = quotas;
    limits->totals_ns = g_array_new(false, false, sizeof(int64_t));
    for (size_t i = 0; i < quotas->len; i++) {
        const char *path = g_array_index(quotas, struct cgroup_quota, i).stat_path;
        int64_t total_ns = NONE;
        for (size_t j = 0; old_quotas && j < old_quotas->len; j++)
            if (g_str_equal(path, g_array_index(old_quotas, struct cgroup_quota, j).stat_path))
                total_ns = g_array_index(old_totals_ns, int64_t, j);
        if (total_ns == NONE)
            cgroup_throttled(path, &total_ns);
        g_array_append_val(limits->totals_ns, total_ns);
    }
}

static void on_review(void *self, struct cgroup *cgroup, pid_t pid)
{
    struct throttles *throttles = self;
    bool first = !cgroup->data;
    if (first)
        cgroup->data =
            g_memdup2(&(struct limits){.polled_ns = clock_now_ns()}, sizeof(struct limits));
    struct limits *limits = cgroup->data;
    struct cgroup_place place;
    if (!cgroup->name[0]) {
        limits->visible = true;
    } else if (cgroup_locate("/proc", pid, cgroup->name, &place)) {
        limits->visible = true;
        adopt_quotas(limits, cgroup_quotas(&place));
        g_free(place.folder);
    } else if (first) {
        writer_add_note(session_writer(throttles->session), &note_throttle_no_cgroup, 0, NONE,
                        NULL);
    }
}

static void on_placed(void *self, const struct live_process *process, struct cgroup *cgroup,
                      bool moved G_GNUC_UNUSED, int64_t time_ns)
{
    struct throttles *throttles = self;
    struct coverage *coverage = g_hash_table_lookup(throttles->coverage, process);
    if (((const struct limits *)cgroup->data)->visible)
        writer_cover(session_writer(throttles->session), coverage, time_ns);
    else
        writer_uncover(session_writer(throttles->session), coverage, time_ns);
}

static void *throttles_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    static const struct membership_class class = {"cpu", on_review, on_placed, limits_free};
    struct throttles *throttles = g_new(struct throttles, 1);
    *throttles = (struct throttles){session, membership_new(&class, throttles),
                                    g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return throttles;
}

static void throttles_process_began(void *self, struct live_process *process)
{
    struct throttles *throttles = self;
    const struct coverage coverage = {.process_id = process->row.id,
                                      .source = SOURCE_THROTTLE,
                                      .evidence = EVIDENCE_SAMPLED,
                                      .period_ns = PERIOD_NS};
    g_hash_table_insert(throttles->coverage, process, g_memdup2(&coverage, sizeof coverage));
    membership_add(throttles->membership, process);
}

static void throttles_process_ended(void *self, struct live_process *process)
{
    struct throttles *throttles = self;
    const struct cgroup *cgroup = membership_of(throttles->membership, process);
    if (cgroup && ((const struct limits *)cgroup->data)->polled_ns < process->row.end_ns)
        poll_cgroup(throttles, cgroup, INT64_MAX);
    membership_remove(throttles->membership, process);
    g_hash_table_remove(throttles->coverage, process);
}

static void poll_cgroups(void *self, int64_t limit_ns)
{
    struct throttles *throttles = self;
    GHashTableIter each;
    g_hash_table_iter_init(&each, membership_cgroups(throttles->membership));
    for (void *cgroup; g_hash_table_iter_next(&each, NULL, &cgroup);)
        poll_cgroup(throttles, cgroup, limit_ns);
}

// Under v2, a reading of cpu.stat gathers the statistics of every CPU, under one lock.
static void throttles_tick(void *self, int64_t now_ns)
{
    struct throttles *throttles = self;
    if (now_ns >= throttles->due_ns) {
        int64_t before_ns = polling_cpu_ns();
        poll_cgroups(throttles, INT64_MAX);
        throttles->due_ns = polling_due_ns(now_ns, polling_cpu_ns() - before_ns);
    }
    membership_tick(throttles->membership, now_ns);
}

static void throttles_free(void *self)
{
    struct throttles *throttles = self;
    membership_free(throttles->membership);
    g_hash_table_unref(throttles->coverage);
    g_free(throttles);
}

const struct source_class throttle_source = {
    .open = throttles_open,
    .process_began = throttles_process_began,
    .process_ended = throttles_process_ended,
    .tick = throttles_tick,
    .tick_ns = PERIOD_NS,
    .stop = poll_cgroups,
    .free = throttles_free,
};
