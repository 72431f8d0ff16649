#include "profiler/sources/waits/parties.h"

#include "profiler/host/host.h"
#include "profiler/sources/cgroup.h"

#define ENDED_SLOTS 4096 // threads that share one put each other out
#define OUTSIDER_LIMIT 4096

struct ended_thread {
    uint32_t tid, id;
};

struct known_outsider {
    char name[TASK_NAME_BYTES];
    uint32_t id;
};

struct parties {
    struct session *session;
    pid_t own_pid;
    GHashTable *outsiders; // struct known_outsider by pid
    struct ended_thread ended[ENDED_SLOTS];
};

struct parties *parties_new(struct session *session)
{
    struct parties *parties = g_new0(struct parties, 1);
    parties->session = session;
    parties->own_pid = host_pid();
    parties->outsiders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return parties;
}

void parties_free(struct parties *parties)
{
    if (!parties)
        return;
    g_hash_table_unref(parties->outsiders);
    g_free(parties);
}

uint32_t parties_thread(const struct parties *parties, const struct other_task *task)
{
    if (!task->tid)
        return 0;
    const struct live_thread *thread = session_thread(parties->session, (pid_t)task->tid);
    const struct ended_thread *ended = &parties->ended[task->tid % ENDED_SLOTS];
    return thread ? thread->row.id : ended->tid == task->tid ? ended->id : 0;
}

// The cgroup that shares out its CPU time.
static uint32_t intern_outsider(const struct parties *parties, pid_t pid, const char *name)
{
    g_autofree char *cgroup = pid ? cgroup_name("/proc", pid, "cpu") : NULL;
    const char *colon = cgroup ? strchr(cgroup, ':') : NULL;
    const struct outsider row = {.pid = pid ? pid : NONE,
                                 .name = name,
                                 .cgroup = colon ? colon + 1 : NULL,
                                 .is_recorder = pid == parties->own_pid};
    return session_outsider(parties->session, &row);
}

uint32_t parties_outsider(struct parties *parties, const struct other_task *task)
{
    if (task->tid || !task->name[0])
        return 0;
    void *key = GUINT_TO_POINTER(task->pid);
    struct known_outsider *known = g_hash_table_lookup(parties->outsiders, key);
    if (known && strncmp(known->name, task->name, sizeof known->name - 1) == 0)
        return known->id;
    if (g_hash_table_size(parties->outsiders) >= OUTSIDER_LIMIT)
        g_hash_table_remove_all(parties->outsiders);
    known = g_new0(struct known_outsider, 1);
    memcpy(known->name, task->name, sizeof known->name - 1);
    known->id = intern_outsider(parties, (pid_t)task->pid, known->name);
    g_hash_table_insert(parties->outsiders, key, known);
    return known->id;
}

void parties_thread_ended(struct parties *parties, const struct live_thread *thread)
{
    uint32_t tid = (uint32_t)thread->row.tid;
    parties->ended[tid % ENDED_SLOTS] = (struct ended_thread){tid, thread->row.id};
}

void parties_forget(struct parties *parties)
{
    g_hash_table_remove_all(parties->outsiders);
}
