// The intervals in which a cgroup's CPU quota held the target back.
#include "profiler/events/clock.h"
#include "profiler/session.h"
#include "profiler/sources/cgroup.h"

// A quota's period is 100 ms by default, and its throttled time is booked as each period begins.
#define PERIOD_NS (10 * NS_PER_MS)
// How often to see whether a process has moved, or a quota has changed.
#define REVIEW_NS (200 * NS_PER_MS)

// One cgroup that has processes of the target.
struct group {
    char *name;
    GPtrArray *members; // struct member
    bool visible;
    GArray *quotas;    // struct cgroup_quota; NULL if there can be none, or it is not visible
    GArray *totals_ns; // int64_t: each quota's throttled time; NONE if it could not be read
    int64_t polled_ns, reviewed_ns;
};

struct member {
    const struct live_process *process;
    struct group *group; // NULL if the process was gone before we looked
    struct coverage coverage;
    GList link; // in throttles.turns
    int64_t reviewed_ns;
};

struct throttles {
    struct session *session;
    GHashTable *groups;  // by name
    GHashTable *members; // by struct live_process
    GQueue turns;        // struct member, least lately reviewed first
};

static void group_free(void *data)
{
    struct group *group = data;
    g_free(group->name);
    g_ptr_array_unref(group->members);
    g_clear_pointer(&group->quotas, g_array_unref);
    g_array_unref(group->totals_ns);
    g_free(group);
}

static void *throttles_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    struct throttles *throttles = g_new(struct throttles, 1);
    *throttles = (struct throttles){
        .session = session,
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free),
        .members = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return throttles;
}

// Writes a row for the quota whose throttled time rose most, ending no later than `limit_ns`.
static void poll_group(struct throttles *throttles, struct group *group, int64_t limit_ns)
{
    struct throttle row = {.start_ns = group->polled_ns};
    for (size_t i = 0; group->quotas && i < group->quotas->len; i++) {
        const struct cgroup_quota *quota = &g_array_index(group->quotas, struct cgroup_quota, i);
        int64_t *before_ns = &g_array_index(group->totals_ns, int64_t, i), total_ns;
        if (!cgroup_throttled(quota->stat_path, &total_ns))
            continue;
        if (*before_ns != NONE && total_ns - *before_ns > row.throttled_ns) {
            row.throttled_ns = total_ns - *before_ns;
            row.quota_ns = quota->quota_ns;
            row.period_ns = quota->period_ns;
        }
        *before_ns = total_ns;
    }
    group->polled_ns = clock_now_ns();
    row.end_ns = MIN(group->polled_ns, limit_ns);
    if (!row.throttled_ns || row.end_ns <= row.start_ns)
        return;
    for (size_t i = 0; i < group->members->len; i++) {
        row.process_id = ((const struct member *)group->members->pdata[i])->process->row.id;
        writer_put(session_writer(throttles->session), TABLE_THROTTLE, &row);
    }
}

// A quota that was there before keeps its total, so that no rise falls between two polls.
static void adopt_quotas(struct group *group, GArray *quotas)
{
    g_autoptr(GArray) old_quotas = g_steal_pointer(&group->quotas);
    g_autoptr(GArray) old_totals_ns = g_steal_pointer(&group->totals_ns);
    group->quotas = quotas;
    group->totals_ns = g_array_new(false, false, sizeof(int64_t));
    for (size_t i = 0; i < quotas->len; i++) {
        const char *path = g_array_index(quotas, struct cgroup_quota, i).stat_path;
        int64_t total_ns = NONE;
        for (size_t j = 0; old_quotas && j < old_quotas->len; j++)
            if (g_str_equal(path, g_array_index(old_quotas, struct cgroup_quota, j).stat_path))
                total_ns = g_array_index(old_totals_ns, int64_t, j);
        if (total_ns == NONE)
            cgroup_throttled(path, &total_ns);
        g_array_append_val(group->totals_ns, total_ns);
    }
}

// `pid` is a member, whose mounts may be the only way to the cgroup.
static void review_group(struct group *group, pid_t pid, int64_t now_ns)
{
    group->reviewed_ns = now_ns;
    struct cgroup_place place;
    if (!group->name[0]) {
        group->visible = true;
    } else if (cgroup_locate("/proc", pid, group->name, &place)) {
        group->visible = true;
        adopt_quotas(group, cgroup_quotas(&place));
        g_free(place.folder);
    }
}

static struct group *group_named(struct throttles *throttles, const char *name, pid_t pid)
{
    struct group *group = g_hash_table_lookup(throttles->groups, name);
    if (group)
        return group;
    group = g_new(struct group, 1);
    *group = (struct group){
        .name = g_strdup(name),
        .members = g_ptr_array_new(),
        .totals_ns = g_array_new(false, false, sizeof(int64_t)),
        .polled_ns = clock_now_ns(),
    };
    g_hash_table_insert(throttles->groups, group->name, group);
    review_group(group, pid, group->polled_ns);
    if (!group->visible)
        writer_note(session_writer(throttles->session), NOTE_LIMIT, 0, NONE,
                    "The target's cgroup is not in view, so a wait for a CPU quota looks like any "
                    "wait for a CPU. Mount /sys/fs/cgroup, or in a container use --cgroupns=host.");
    return group;
}

static void leave_group(struct throttles *throttles, struct member *member)
{
    struct group *group = g_steal_pointer(&member->group);
    if (group && g_ptr_array_remove_fast(group->members, member) && !group->members->len)
        g_hash_table_remove(throttles->groups, group->name);
}

static void join_group(struct throttles *throttles, struct member *member, struct group *group,
                       int64_t time_ns)
{
    if (group != member->group) {
        leave_group(throttles, member);
        member->group = group;
        g_ptr_array_add(group->members, member);
    }
    if (group->visible)
        writer_cover(session_writer(throttles->session), &member->coverage, time_ns);
    else
        writer_uncover(session_writer(throttles->session), &member->coverage, time_ns);
}

static void review_member(struct throttles *throttles, struct member *member, int64_t time_ns)
{
    pid_t pid = (pid_t)member->process->row.pid;
    member->reviewed_ns = time_ns;
    g_autofree char *name = cgroup_name("/proc", pid);
    if (!name)
        return;
    struct group *group = group_named(throttles, name, pid);
    if (time_ns - group->reviewed_ns >= REVIEW_NS)
        review_group(group, pid, time_ns);
    join_group(throttles, member, group, time_ns);
}

static void throttles_process_began(void *self, struct live_process *process)
{
    struct throttles *throttles = self;
    struct member *member = g_new(struct member, 1);
    *member = (struct member){
        .process = process,
        .coverage = {.process_id = process->row.id,
                     .source = SOURCE_THROTTLE,
                     .evidence = EVIDENCE_SAMPLED,
                     .period_ns = PERIOD_NS},
        .link.data = member,
        .reviewed_ns = process->row.start_ns,
    };
    g_hash_table_insert(throttles->members, process, member);
    g_queue_push_tail_link(&throttles->turns, &member->link);
    const struct member *parent = g_hash_table_lookup(throttles->members, process->origin);
    if (parent && parent->group)
        join_group(throttles, member, parent->group, process->row.start_ns);
    else
        review_member(throttles, member, process->row.start_ns);
}

static void throttles_process_ended(void *self, struct live_process *process)
{
    struct throttles *throttles = self;
    struct member *member = g_hash_table_lookup(throttles->members, process);
    if (member->group && member->group->polled_ns < process->row.end_ns)
        poll_group(throttles, member->group, INT64_MAX);
    leave_group(throttles, member);
    g_queue_unlink(&throttles->turns, &member->link);
    g_hash_table_remove(throttles->members, process);
}

static void poll_groups(struct throttles *throttles, int64_t limit_ns)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, throttles->groups);
    for (void *group; g_hash_table_iter_next(&each, NULL, &group);)
        poll_group(throttles, group, limit_ns);
}

static void throttles_tick(void *self, int64_t now_ns)
{
    struct throttles *throttles = self;
    poll_groups(throttles, INT64_MAX);
    struct member *next = g_queue_peek_head(&throttles->turns);
    if (next && now_ns - next->reviewed_ns >= REVIEW_NS) {
        g_queue_push_tail_link(&throttles->turns, g_queue_pop_head_link(&throttles->turns));
        review_member(throttles, next, now_ns);
    }
}

static void throttles_stop(void *self, int64_t end_ns)
{
    poll_groups(self, end_ns);
}

static void throttles_free(void *self)
{
    struct throttles *throttles = self;
    g_hash_table_unref(throttles->groups);
    g_hash_table_unref(throttles->members);
    g_free(throttles);
}

const struct source_class throttle_source = {
    .name = "throttle",
    .open = throttles_open,
    .process_began = throttles_process_began,
    .process_ended = throttles_process_ended,
    .tick = throttles_tick,
    .tick_ns = PERIOD_NS,
    .stop = throttles_stop,
    .free = throttles_free,
};
