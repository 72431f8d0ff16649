#include "profiler/runtimes/dotnet/suspensions.h"

static const char *name_of(const char *const *names, size_t count, uint32_t number)
{
    return number < count && names[number] ? names[number] : "other";
}

// The thread's place, or else the one that has waited longest or is free.
static struct suspension *place_for(struct suspensions *suspensions, uint64_t tid)
{
    struct suspension *oldest = suspensions->asked;
    for (size_t i = 0; i < G_N_ELEMENTS(suspensions->asked); i++) {
        if (suspensions->asked[i].tid == tid)
            return &suspensions->asked[i];
        if (suspensions->asked[i].start_ns < oldest->start_ns)
            oldest = &suspensions->asked[i];
    }
    return oldest;
}

static void ask(struct suspension *suspension, const struct nettrace_event *event)
{
    static const char *const reasons[] = {
        "other",    "GC",       "AppDomain shutdown", "code pitching",
        "shutdown", "debugger", "background GC",      "debugger sweep",
    };
    *suspension = (struct suspension){event->tid, event->time_ns};
    g_strlcpy(suspension->cause, name_of(reasons, G_N_ELEMENTS(reasons), event->payload[0]),
              sizeof suspension->cause);
}

// The payload is the collection's number, its generation and its reason.
static void name_collection(struct suspension *suspension, const struct nettrace_event *event)
{
    static const char *const reasons[] = {
        "small allocation", "induced",      "low memory",       "empty",
        "large allocation", "out of space", "out of LOH space", "induced, optional",
        "stress",           "low memory",   "induced",
    };
    g_snprintf(suspension->cause, sizeof suspension->cause, "generation %u (%s)", event->payload[1],
               name_of(reasons, G_N_ELEMENTS(reasons), event->payload[2]));
}

bool suspensions_take(struct suspensions *suspensions, const struct nettrace_event *event,
                      struct suspension *ended)
{
    if (event->dropped)
        *suspensions = (struct suspensions){0};
    struct suspension *asked = place_for(suspensions, event->tid);
    switch (event->id) {
    case SUSPEND_BEGIN:
        ask(asked, event);
        break;
    case SUSPEND_END:
        suspensions->in_force = (struct suspension){0};
        if (asked->tid == event->tid) {
            suspensions->in_force = *asked;
            suspensions->in_force.sync_end_ns = event->time_ns;
            *asked = (struct suspension){0};
        }
        break;
    case GC_START:
        name_collection(&suspensions->in_force, event);
        break;
    case RESTART_BEGIN:
        // Threads are released within microseconds. The restart's last event often comes
        // milliseconds later, since they take the CPU from the thread that writes it.
        *ended = suspensions->in_force;
        ended->end_ns = event->time_ns;
        suspensions->in_force = (struct suspension){0};
        return ended->tid != 0;
    default:
        break;
    }
    return false;
}

const struct suspension *suspensions_open(const struct suspensions *suspensions)
{
    const struct suspension *open = suspensions->in_force.tid ? &suspensions->in_force : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(suspensions->asked); i++)
        if (suspensions->asked[i].tid && (!open || suspensions->asked[i].start_ns < open->start_ns))
            open = &suspensions->asked[i];
    return open;
}
