#include "profiler/target/scout.h"

#include "profiler/sources/polling.h"
#include "profiler/target/process_name.h"

#define PERIOD_NS (50 * NS_PER_MS)
#define SWEEP_PERIOD_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define NEWBORN_LIMIT 256
#define NAMES_STREAM STREAM_SWITCHES // whose records are small, and wake nobody

struct candidate {
    int64_t ripe_ns; // it is given out, or forgotten if it rests, once the horizon is past this
    bool rests;
};

struct scout {
    struct session *session;
    const struct selector *selector;
    struct search *search;
    GHashTable *candidates; // by pid
    int64_t sweep_ns;       // when the next search_list may be
    bool needs_sweep;       // though names are heard

    // For names that are heard; else NULL. The pids whose children are born with a name that may
    // match: a daemon's first process is gone before it can be adopted.
    GHashTable *named;
    // For names that are not:
    pid_t newest_ids[2]; // at the last two polls, the earlier first
    int64_t newborns_ns;
};

static void add_candidate(struct scout *scout, pid_t pid, int64_t time_ns)
{
    if (!g_hash_table_contains(scout->candidates, GINT_TO_POINTER(pid)))
        g_hash_table_insert(scout->candidates, GINT_TO_POINTER(pid),
                            g_memdup2(&(struct candidate){time_ns}, sizeof(struct candidate)));
}

static void on_record(void *data, G_GNUC_UNUSED struct live_thread *thread,
                      const struct record *record)
{
    struct scout *scout = data;
    bool is_naming = record->type == RECORD_EXEC || record->type == RECORD_RENAME;
    if ((!is_naming && record->type != RECORD_FORK && record->type != RECORD_EXIT) ||
        record->task.pid <= 0 || record->task.pid != record->task.tid)
        return;
    void *key = GINT_TO_POINTER(record->task.pid);
    bool is_named = is_naming ? process_name_may_match(scout->selector->words, record->task.name)
                              : record->type == RECORD_FORK &&
                                    g_hash_table_contains(scout->named,
                                                          GINT_TO_POINTER(record->task.parent_pid));
    g_hash_table_remove(scout->candidates, key);
    g_hash_table_remove(scout->named, key);
    if (is_named) {
        g_hash_table_add(scout->named, key);
        add_candidate(scout, record->task.pid, record->time_ns);
    }
}

struct scout *scout_new(struct session *session, const struct selector *selector,
                        struct search *search)
{
    struct scout *scout = g_new(struct scout, 1);
    *scout =
        (struct scout){session, selector, search, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (selector->kind != SELECT_NAMES)
        return scout;
    const struct listener_options options = {.name = "new names",
                                             .hook = {HOOK_NAMES},
                                             .stream = NAMES_STREAM,
                                             .every_cpu = true,
                                             .record = on_record,
                                             .data = scout};
    if (session_listen(session, &options, NULL))
        scout->named = g_hash_table_new(NULL, NULL);
    else
        scout->newest_ids[0] = scout->newest_ids[1] = proc_newest_id();
    return scout;
}

void scout_free(struct scout *scout)
{
    if (!scout)
        return;
    g_hash_table_unref(scout->candidates);
    g_clear_pointer(&scout->named, g_hash_table_unref);
    g_free(scout);
}

GArray *scout_list(struct scout *scout)
{
    int64_t now_ns = clock_now_ns(), before_ns = polling_cpu_ns();
    GArray *pids = search_list(scout->search);
    if (scout->named)
        g_hash_table_remove_all(scout->named);
    for (guint i = 0; scout->named && i < pids->len; i++)
        g_hash_table_add(scout->named, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
    int64_t period_ns = scout->selector->kind == SELECT_NAMES ? SWEEP_PERIOD_NS : PERIOD_NS;
    scout->sweep_ns = MAX(now_ns + period_ns, polling_due_ns(now_ns, polling_cpu_ns() - before_ns));
    scout->needs_sweep = false;
    return pids;
}

// Each is tried twice, since a process gets its name a moment after its pid.
static GArray *list_newborns(struct scout *scout, int64_t now_ns)
{
    int64_t before_ns = polling_cpu_ns();
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    pid_t last = proc_newest_id(), *before = scout->newest_ids;
    pid_t first = last < before[0] ? 1 : before[0] + 1; // ids wrap around
    search_list_range(scout->search, MAX(first, last - NEWBORN_LIMIT), last, pids);
    before[0] = before[1];
    before[1] = last;
    scout->newborns_ns =
        MAX(now_ns + PERIOD_NS, polling_due_ns(now_ns, polling_cpu_ns() - before_ns));
    return pids;
}

static void poll_if_due(struct scout *scout)
{
    int64_t now_ns = clock_now_ns();
    g_autoptr(GArray) pids = NULL;
    if (now_ns >= scout->sweep_ns && (!scout->named || scout->needs_sweep))
        pids = scout_list(scout);
    else if (scout->selector->kind == SELECT_NAMES && !scout->named && now_ns >= scout->newborns_ns)
        pids = list_newborns(scout, now_ns);
    if (!pids)
        return;
    now_ns = clock_now_ns();
    for (guint i = 0; i < pids->len; i++)
        if (!session_process(scout->session, g_array_index(pids, pid_t, i)))
            add_candidate(scout, g_array_index(pids, pid_t, i), now_ns);
}

GArray *scout_take(struct scout *scout)
{
    poll_if_due(scout);
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, scout->candidates);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const struct candidate *candidate = value;
        pid_t pid = GPOINTER_TO_INT(key);
        if (candidate->ripe_ns >= session_horizon_ns(scout->session))
            continue;
        if (candidate->rests)
            scout->needs_sweep = true;
        else if (!session_process(scout->session, pid))
            g_array_append_val(pids, pid);
        g_hash_table_iter_remove(&each);
    }
    return pids;
}

void scout_retry(struct scout *scout, pid_t pid)
{
    const struct candidate resting = {clock_now_ns() + RETRY_NS, true};
    g_hash_table_insert(scout->candidates, GINT_TO_POINTER(pid),
                        g_memdup2(&resting, sizeof resting));
}

void scout_lost(struct scout *scout, enum stream stream)
{
    scout->needs_sweep |= stream == NAMES_STREAM;
}
