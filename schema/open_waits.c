#include "schema/open_waits.h"

// Whether `a` tells more than `b` of the same wait.
static bool supersedes(const struct long_wait *a, const struct long_wait *b)
{
    bool a_is_open = a->ended_by == ENDED_BY_NOTHING, b_is_open = b->ended_by == ENDED_BY_NOTHING;
    return a_is_open == b_is_open ? a->end_ns >= b->end_ns : b_is_open;
}

static void merge(struct long_wait *kept, const struct long_wait *other)
{
    uint32_t stack_id = kept->stack_id ? kept->stack_id : other->stack_id;
    if (supersedes(other, kept))
        *kept = *other;
    kept->stack_id = kept->stack_id ? kept->stack_id : stack_id;
}

// The set of spans in which the end of a wait would have been recorded, in the range or not. Expiry
// is no break, since it restates the waits that go on.
static GArray *watched_spans(const struct recording *recording, uint32_t process_id)
{
    struct recording whole = *recording;
    whole.range = (struct span){recording->header.start_ns, recording->header.end_ns};
    whole.expiry_count = 0;
    return recording_covered(&whole, process_id, SOURCE_LONG_WAITS, EVIDENCE_LOWER_BOUND, NULL);
}

static int compare_to_span(const void *time_ns, const void *span)
{
    const struct span *in = span;
    return (*(const int64_t *)time_ns > in->end_ns) - (*(const int64_t *)time_ns < in->start_ns);
}

// `watched` holds each process's set, once it is needed.
static void lengthen(const struct recording *recording, GHashTable *watched, struct long_wait *wait,
                     int64_t limit_ns)
{
    if (wait->ended_by != ENDED_BY_NOTHING)
        return;
    const struct thread *thread = &recording->threads[wait->thread_id];
    GArray *spans = g_hash_table_lookup(watched, GUINT_TO_POINTER(thread->process_id));
    if (!spans)
        g_hash_table_insert(watched, GUINT_TO_POINTER(thread->process_id),
                            spans = watched_spans(recording, thread->process_id));
    const struct span *span =
        spans->len ? bsearch(&wait->end_ns, spans->data, spans->len, sizeof *span, compare_to_span)
                   : NULL;
    limit_ns = thread->end_ns == NONE ? limit_ns : MIN(limit_ns, thread->end_ns);
    if (span)
        wait->end_ns = MAX(wait->end_ns, MIN(span->end_ns, limit_ns));
}

void open_waits_settle(struct recording *recording)
{
    struct long_wait *waits = recording->long_waits;
    g_autofree struct long_wait **latest = g_new0(struct long_wait *, recording->thread_count);
    g_autoptr(GHashTable) watched =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    size_t kept = 0;
    for (size_t i = 0; i < recording->long_wait_count; i++) {
        struct long_wait **last = &latest[waits[i].thread_id];
        if (waits[i].start_ns == NONE || waits[i].end_ns < waits[i].start_ns)
            continue;
        if (*last && (*last)->start_ns == waits[i].start_ns) {
            merge(*last, &waits[i]);
            continue;
        }
        if (*last)
            lengthen(recording, watched, *last, waits[i].start_ns);
        *last = &waits[kept++];
        **last = waits[i];
    }
    recording->long_wait_count = kept;
    for (size_t id = 0; id < recording->thread_count; id++)
        if (latest[id])
            lengthen(recording, watched, latest[id], INT64_MAX);
}
