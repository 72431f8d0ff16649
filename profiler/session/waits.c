#include "profiler/session/waits.h"

#include "profiler/session/state.h"

uint32_t session_resource(struct session *session, enum resource_kind kind, const char *name)
{
    return dictionary_resource(session->dictionary, kind, name);
}

uint32_t session_outsider(struct session *session, const struct outsider *row)
{
    return dictionary_outsider(session->dictionary, row);
}

void session_hold(struct session *session, struct live_thread *thread, const struct hold_span *hold)
{
    SOURCES_NOTIFY(session->sources, held, thread, hold)
}
