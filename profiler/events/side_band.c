#include "profiler/events/side_band.h"

#define EXEC_PATIENCE_NS (200 * NS_PER_MS)

struct change {
    int64_t time_ns;
    pid_t pid;
};

struct side_band {
    GArray *changes; // that the records have not yet reached
    GArray *execs; // struct record: the EXEC, or the EXIT after it, of each program that has mapped
                   // nothing yet
    struct members members;
};

struct side_band *side_band_new(void)
{
    struct side_band *side_band = g_new0(struct side_band, 1);
    side_band->changes = g_array_new(false, false, sizeof(struct change));
    side_band->execs = g_array_new(false, false, sizeof(struct record));
    return side_band;
}

void side_band_free(struct side_band *side_band)
{
    if (!side_band)
        return;
    g_array_unref(side_band->changes);
    g_array_unref(side_band->execs);
    g_free(side_band);
}

void side_band_add(struct side_band *side_band, pid_t pid, int64_t time_ns)
{
    g_array_append_vals(side_band->changes, &(struct change){time_ns, pid}, 1);
}

void side_band_resume(struct side_band *side_band, const struct members *members)
{
    uint32_t awaited = members->awaited;
    side_band->members = *members;
    g_array_set_size(side_band->execs, 0);
    members_set(&side_band->members, awaited, true);
}

static void advance(struct side_band *side_band, int64_t time_ns)
{
    guint done = 0;
    for (; done < side_band->changes->len; done++) {
        const struct change *change = &g_array_index(side_band->changes, struct change, done);
        if (change->time_ns > time_ns)
            break;
        members_set(&side_band->members, (uint32_t)change->pid, true);
    }
    g_array_remove_range(side_band->changes, 0, done);
}

// Whether it is an exit to hold back.
static bool follow_exec(GArray *execs, const struct record *record)
{
    bool was_in_exec = false;
    for (guint i = execs->len; i-- > 0;) {
        const struct record *before = &g_array_index(execs, struct record, i);
        if (before->pid == record->pid) {
            was_in_exec = before->type == RECORD_EXEC;
            g_array_remove_index_fast(execs, i);
        }
    }
    bool is_doubtful = was_in_exec && record->type == RECORD_EXIT;
    if (is_doubtful || record->type == RECORD_EXEC)
        g_array_append_vals(execs, record, 1);
    return is_doubtful;
}

bool side_band_admits(struct side_band *side_band, const struct record *record)
{
    advance(side_band, record->time_ns);
    if (record->type == RECORD_FORK && record->task.pid == record->task.tid)
        members_fork(&side_band->members, (uint32_t)record->pid, (uint32_t)record->task.pid);
    return record->pid > 0 && members_have(&side_band->members, (uint32_t)record->pid) &&
           !follow_exec(side_band->execs, record);
}

bool side_band_overdue(struct side_band *side_band, int64_t horizon_ns, struct record *exit)
{
    for (guint i = 0; i < side_band->execs->len; i++) {
        *exit = g_array_index(side_band->execs, struct record, i);
        if (exit->type == RECORD_EXIT && exit->time_ns + EXEC_PATIENCE_NS < horizon_ns) {
            g_array_remove_index_fast(side_band->execs, i);
            return true;
        }
    }
    return false;
}
