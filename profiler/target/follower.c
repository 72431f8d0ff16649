#include "profiler/target/follower.h"

#include "profiler/notes.h"
#include "profiler/session/adoption.h"
#include "profiler/target/scout.h"

// A process that was adopted, with its descendants.
struct root {
    pid_t pid;
    int64_t start_ticks;
    uint32_t family; // 0 if it is of another root's
};

struct follower {
    struct session *session;
    const struct selector *selector;
    struct search *search;
    struct scout *scout; // NULL for pids
    GArray *roots;
    bool has_found, was_refused;
};

struct follower *follower_new(struct session *session, const struct selector *selector,
                              GError **error)
{
    struct search *search = search_new(selector, error);
    if (!search)
        return NULL;
    struct follower *follower = g_new(struct follower, 1);
    *follower = (struct follower){session, selector, search,
                                  .roots = g_array_new(false, false, sizeof(struct root))};
    return follower;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    scout_free(follower->scout);
    search_free(follower->search);
    g_array_unref(follower->roots);
    g_free(follower);
}

char *follower_subject(const struct follower *follower)
{
    if (follower->selector->kind != SELECT_PIDS)
        return selector_spell(follower->selector);
    g_autoptr(GArray) pids = search_list(follower->search);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < pids->len; i++) {
        g_autofree char *line = proc_command_line(g_array_index(pids, pid_t, i));
        if (line && !g_ptr_array_find_with_equal_func(lines, line, g_str_equal, NULL))
            g_ptr_array_add(lines, g_steal_pointer(&line));
    }
    g_ptr_array_add(lines, NULL);
    return lines->len > 1 ? g_strjoinv("; ", (char **)lines->pdata) : NULL;
}

// Succeeds too if the process is known, or has exited meanwhile.
static bool adopt(struct follower *follower, const struct match *match, GError **error)
{
    struct root root = {match->pid, match->stat.start_ticks};
    if (!session_process(follower->session, root.pid) &&
        !adoption_begin(follower->session, root.pid, &root.family, error))
        return false;
    if (root.family || (!follower->scout && session_process(follower->session, root.pid)))
        g_array_append_val(follower->roots, root);
    follower->has_found |= root.family != 0;
    return true;
}

// `error` is set to the first refusal.
static void adopt_all(struct follower *follower, const GArray *pids, GError **error)
{
    g_autoptr(GArray) matches = search_confirm(follower->search, pids);
    for (guint i = 0; i < matches->len; i++) {
        const struct match *match = &g_array_index(matches, struct match, i);
        g_autoptr(GError) cause = NULL;
        if (adopt(follower, match, &cause))
            continue;
        follower->was_refused = true;
        if (follower->scout) {
            scout_retry(follower->scout, match->pid);
            writer_add_note(session_writer(follower->session), &note_target_refused, 0,
                            session_horizon_ns(follower->session), match->stat.name,
                            NOTE_TEXT("reason", cause->message));
        }
        if (error && !*error)
            g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                       "cannot record process %d: ", match->pid);
    }
}

static void note_if_idle(const struct follower *follower, const struct note_type *type)
{
    if (session_processes(follower->session)->len > 0)
        return;
    g_autofree char *words = selector_spell(follower->selector);
    writer_add_note(session_writer(follower->session), type, 0,
                    session_horizon_ns(follower->session), words);
}

static bool start_pids(struct follower *follower, GError **error)
{
    g_autoptr(GArray) pids = search_list(follower->search);
    GError *refusal = NULL;
    adopt_all(follower, pids, &refusal);
    if (refusal) {
        g_propagate_error(error, refusal);
        return false;
    }
    for (guint i = 0; i < pids->len; i++)
        if (!session_process(follower->session, g_array_index(pids, pid_t, i)))
            return stall_fail(error, STALL_ERROR_FAILED,
                              "process %d has exited; attach to one that is running",
                              g_array_index(pids, pid_t, i));
    return true;
}

bool follower_start(struct follower *follower, GError **error)
{
    if (follower->selector->kind == SELECT_PIDS)
        return start_pids(follower, error);
    follower->scout = scout_new(follower->session, follower->selector, follower->search);
    g_autoptr(GArray) pids = scout_list(follower->scout);
    g_autoptr(GError) refusal = NULL;
    adopt_all(follower, pids, &refusal);
    if (refusal && !follower->has_found) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    note_if_idle(follower, &note_target_awaited);
    return true;
}

// The kernel also reports an exit where it takes our events from a program that gains privileges.
static bool has_exited(struct session *session, const struct root *root)
{
    const struct live_process *process = session_process(session, root->pid);
    if (process &&
        (process->row.start_ticks == root->start_ticks || process->row.start_ticks == NONE))
        return false;
    struct proc_stat stat;
    return !proc_stat(root->pid, root->pid, &stat) || stat.start_ticks != root->start_ticks ||
           proc_has_exited(root->pid, &stat);
}

void follower_tick(struct follower *follower)
{
    if (follower->scout) {
        g_autoptr(GArray) pids = scout_take(follower->scout);
        if (pids->len > 0)
            adopt_all(follower, pids, NULL);
    }
    for (guint i = follower->roots->len; i-- > 0;) {
        const struct root *root = &g_array_index(follower->roots, struct root, i);
        if (follower->scout ? !adoption_end(follower->session, root->family)
                            : !has_exited(follower->session, root))
            continue;
        g_array_remove_index_fast(follower->roots, i);
        if (follower->scout)
            note_if_idle(follower, &note_target_gone);
    }
}

void follower_lost(struct follower *follower, enum stream stream)
{
    if (follower->scout)
        scout_lost(follower->scout, stream);
}

bool follower_has_ended(const struct follower *follower)
{
    return !follower->scout && follower->roots->len == 0;
}

bool follower_check_found(const struct follower *follower, GError **error)
{
    if (follower->has_found)
        return true;
    if (follower->was_refused)
        return stall_fail(error, STALL_ERROR_FAILED,
                          "none of the processes that matched could be recorded; 'stallscope "
                          "doctor' with the same target has the remedy");
    return search_fail(follower->search, error);
}
