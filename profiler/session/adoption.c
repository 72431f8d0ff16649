#include "profiler/session/adoption.h"

#include "profiler/host/clock.h"
#include "profiler/host/proc.h"
#include "profiler/session/listeners.h"
#include "profiler/session/state.h"
#include "profiler/session/tasks.h"

bool adoption_begin(struct session *session, pid_t pid, uint32_t *family, GError **error)
{
    *family = ++session->last_family;
    bool is_heard = listeners_extend(session->listeners, pid, *family, error);
    // If it has left children meanwhile, they may have inherited only some of the hooks.
    struct proc_stat stat;
    if (!is_heard || !proc_stat(pid, pid, &stat) || proc_has_exited(pid, &stat)) {
        listeners_release(session->listeners, *family);
        *family = 0;
        return is_heard;
    }
    if (session->feed->class->follow)
        session->feed->class->follow(session->feed, pid);
    // First listen, then look: nothing can be born or mapped in between and be missed by both.
    tasks_adopt(session->tasks, pid, *family, clock_now_ns());
    SOURCES_NOTIFY(session->sources, family_began, *family, pid)
    return true;
}

bool adoption_end(struct session *session, uint32_t family)
{
    if (tasks_may_have_family(session->tasks, family))
        return false;
    listeners_release(session->listeners, family);
    SOURCES_NOTIFY(session->sources, family_ended, family)
    return true;
}
