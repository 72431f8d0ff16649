#include "profiler/sources/membership.h"

#include "profiler/sources/cgroup.h"
#include "profiler/sources/polling.h"

#define REVIEW_NS (200 * NS_PER_MS)
#define REVIEW_WEIGHT 4 // reviews get this much less CPU time than other polls

struct member {
    const struct live_process *process;
    struct cgroup *cgroup;
    GList link; // in membership.turns
    int64_t reviewed_ns;
};

struct membership {
    const struct membership_class *class;
    void *self;
    GHashTable *cgroups; // by name
    GHashTable *members; // by struct live_process
    GQueue turns;        // struct member, least lately reviewed first
    int64_t due_ns;
};

struct membership *membership_new(const struct membership_class *class, void *self)
{
    struct membership *membership = g_new(struct membership, 1);
    *membership = (struct membership){
        .class = class,
        .self = self,
        .cgroups = g_hash_table_new(g_str_hash, g_str_equal),
        .members = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return membership;
}

static void leave(struct membership *membership, struct member *member)
{
    struct cgroup *cgroup = g_steal_pointer(&member->cgroup);
    if (!cgroup)
        return;
    g_ptr_array_remove_fast(cgroup->members, (void *)member->process);
    if (cgroup->members->len)
        return;
    g_hash_table_remove(membership->cgroups, cgroup->name);
    membership->class->free_data(cgroup->data);
    g_ptr_array_unref(cgroup->members);
    g_free(cgroup->name);
    g_free(cgroup);
}

void membership_free(struct membership *membership)
{
    if (!membership)
        return;
    for (const GList *link = membership->turns.head; link; link = link->next)
        leave(membership, link->data);
    g_hash_table_unref(membership->cgroups);
    g_hash_table_unref(membership->members);
    g_free(membership);
}

static void place(struct membership *membership, struct member *member, struct cgroup *cgroup,
                  int64_t time_ns)
{
    bool moved = cgroup != member->cgroup;
    if (moved) {
        leave(membership, member);
        member->cgroup = cgroup;
        g_ptr_array_add(cgroup->members, (void *)member->process);
    }
    membership->class->placed(membership->self, member->process, cgroup, moved, time_ns);
}

static void review(struct membership *membership, struct member *member, int64_t time_ns)
{
    pid_t pid = (pid_t)member->process->row.pid;
    member->reviewed_ns = time_ns;
    g_autofree char *name = cgroup_name("/proc", pid, membership->class->controller);
    if (!name)
        return;
    struct cgroup *cgroup = g_hash_table_lookup(membership->cgroups, name);
    if (!cgroup) {
        cgroup = g_new(struct cgroup, 1);
        *cgroup = (struct cgroup){g_steal_pointer(&name), g_ptr_array_new()};
        g_hash_table_insert(membership->cgroups, cgroup->name, cgroup);
    }
    if (!cgroup->data || time_ns - cgroup->reviewed_ns >= REVIEW_NS) {
        cgroup->reviewed_ns = time_ns;
        membership->class->review(membership->self, cgroup, pid);
    }
    place(membership, member, cgroup, time_ns);
}

void membership_add(struct membership *membership, const struct live_process *process)
{
    struct member *member = g_new(struct member, 1);
    *member = (struct member){process, .link.data = member, .reviewed_ns = process->row.start_ns};
    g_hash_table_insert(membership->members, (void *)process, member);
    g_queue_push_tail_link(&membership->turns, &member->link);
    struct cgroup *inherited = membership_of(membership, process->origin);
    if (inherited)
        place(membership, member, inherited, process->row.start_ns);
    else if (!process->is_gone)
        review(membership, member, process->row.start_ns);
}

void membership_remove(struct membership *membership, const struct live_process *process)
{
    struct member *member = g_hash_table_lookup(membership->members, process);
    leave(membership, member);
    g_queue_unlink(&membership->turns, &member->link);
    g_hash_table_remove(membership->members, process);
}

void membership_tick(struct membership *membership, int64_t now_ns)
{
    struct member *next = g_queue_peek_head(&membership->turns);
    if (next && now_ns - next->reviewed_ns >= REVIEW_NS && now_ns >= membership->due_ns) {
        int64_t before_ns = polling_cpu_ns();
        g_queue_push_tail_link(&membership->turns, g_queue_pop_head_link(&membership->turns));
        review(membership, next, now_ns);
        membership->due_ns = polling_due_ns(now_ns, REVIEW_WEIGHT * (polling_cpu_ns() - before_ns));
    }
}

struct cgroup *membership_of(const struct membership *membership,
                             const struct live_process *process)
{
    const struct member *member = g_hash_table_lookup(membership->members, process);
    return member ? member->cgroup : NULL;
}

GHashTable *membership_cgroups(const struct membership *membership)
{
    return membership->cgroups;
}
