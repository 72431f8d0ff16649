#include "tools/record_suspects.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"

#define MOST_LIKENESSES 4096 // past that they are forgotten, with the threads that they were of

// What is known of rows that are alike.
struct suspect {
    struct span span;   // the longest that has not been judged; may be empty
    bool is_open;       // it had not ended
    int64_t cleared_ns; // the longest that was no spike
    // Of a thread: its latest pieces together, or the time between its last switches.
    struct span run;
};

struct suspects {
    GHashTable *by_likeness; // struct suspect
    int64_t latest_ns, judged_ns;
};

struct suspects *suspects_new(void)
{
    struct suspects *suspects = g_new(struct suspects, 1);
    *suspects =
        (struct suspects){g_hash_table_new_full(NULL, NULL, NULL, g_free), INT64_MIN, INT64_MIN};
    return suspects;
}

void suspects_free(struct suspects *suspects)
{
    if (!suspects)
        return;
    g_hash_table_unref(suspects->by_likeness);
    g_free(suspects);
}

// Two kinds that share a likeness by chance only make each other late.
static struct suspect *like(struct suspects *suspects, enum table_id table, uint32_t id, guint kind)
{
    void *likeness = GUINT_TO_POINTER((kind * 1000003 + id) * TABLE_COUNT + table);
    struct suspect *suspect = g_hash_table_lookup(suspects->by_likeness, likeness);
    if (!suspect)
        g_hash_table_insert(suspects->by_likeness, likeness, suspect = g_new0(struct suspect, 1));
    return suspect;
}

static void add(struct suspects *suspects, enum table_id table, uint32_t id, guint kind,
                struct span span, bool is_open)
{
    int64_t length_ns = span_length(span);
    if (length_ns < SPIKE_LEAST_NS)
        return;
    suspects->latest_ns = MAX(suspects->latest_ns, span.end_ns);
    struct suspect *suspect = like(suspects, table, id, kind);
    // One that has ended is due sooner than one that has not.
    bool leads = is_open == suspect->is_open ? length_ns > span_length(suspect->span)
                                             : !is_open || span_length(suspect->span) == 0;
    if (leads && length_ns > 2 * suspect->cleared_ns) {
        suspect->span = span;
        suspect->is_open = is_open;
    }
}

// A long run on a CPU comes in pieces, and so does a freeze.
static void add_piece(struct suspects *suspects, enum table_id table, uint32_t thread_id,
                      struct span span)
{
    struct span *run = &like(suspects, table, thread_id, 0)->run;
    *run = (struct span){run->end_ns == span.start_ns ? run->start_ns : span.start_ns, span.end_ns};
    add(suspects, table, thread_id, 0, *run, false);
}

static void add_run(struct suspects *suspects, const struct thread_time *time)
{
    struct span span = {time->start_ns, time->end_ns};
    if (span_length(span) >= SPIKE_LEAST_NS &&
        10 * (time->cpu_ns + time->runqueue_ns) >= 9 * span_length(span))
        add_piece(suspects, TABLE_THREAD_TIME, time->thread_id, span);
}

// Under the perf engine a state's length shows only at its end, so each has to count as long.
static void add_switch(struct suspects *suspects, const struct transition *transition)
{
    struct span *run = &like(suspects, TABLE_SWITCH, transition->thread_id, 0)->run;
    *run = (struct span){run->end_ns ?: transition->time_ns, transition->time_ns};
    add(suspects, TABLE_SWITCH, transition->thread_id, transition->state, *run, false);
    suspects->latest_ns = MAX(suspects->latest_ns, transition->time_ns);
}

void suspects_add(void *suspects, enum table_id table, const void *row)
{
    const struct long_wait *wait = row;
    const struct exchange *exchange = row;
    const struct long_turn *turn = row;
    const struct pause *pause = row;
    const struct stall *stall = row;
    if (table == TABLE_THREAD_TIME)
        add_run(suspects, row);
    else if (table == TABLE_SWITCH)
        add_switch(suspects, row);
    else if (table == TABLE_LONG_WAIT)
        add(suspects, table, wait->thread_id, g_str_hash(wait->syscall ?: "") + wait->state,
            (struct span){wait->start_ns, wait->end_ns}, wait->ended_by == ENDED_BY_NOTHING);
    else if (table == TABLE_REQUEST) // one that was read at once may be a long poll
        add(suspects, table, exchange->listener_id,
            exchange->read_ns != NONE && exchange->read_ns - exchange->start_ns < SPIKE_LEAST_NS,
            (struct span){exchange->start_ns, exchange->end_ns},
            exchange->outcome == REQUEST_WAITING);
    else if (table == TABLE_TURN)
        add(suspects, table, turn->thread_id, 0, (struct span){turn->start_ns, turn->end_ns},
            false);
    else if (table == TABLE_PAUSE)
        add(suspects, table, 0, pause->scope, (struct span){pause->start_ns, pause->end_ns}, false);
    else if (table == TABLE_STALL && stall->kind == KIND_FROZEN)
        add_piece(suspects, table, stall->thread_id, (struct span){stall->start_ns, stall->end_ns});
}

int64_t suspects_latest_ns(const struct suspects *suspects)
{
    return suspects->latest_ns;
}

static int64_t due_ns(const struct suspects *suspects, const struct suspect *suspect)
{
    if (span_length(suspect->span) == 0)
        return INT64_MAX;
    int64_t hang_ns = suspect->span.start_ns + HANG_NS;
    return MIN(hang_ns > suspects->judged_ns ? hang_ns : INT64_MAX,
               suspect->is_open ? INT64_MAX : suspect->span.end_ns + SETTLE_NS);
}

int64_t suspects_due_ns(const struct suspects *suspects)
{
    int64_t first_ns = INT64_MAX;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, suspects->by_likeness);
    for (void *suspect; g_hash_table_iter_next(&iterator, NULL, &suspect);)
        first_ns = MIN(first_ns, due_ns(suspects, suspect));
    return first_ns;
}

void suspects_judge(struct suspects *suspects, int64_t now_ns, const GArray *spikes)
{
    if (g_hash_table_size(suspects->by_likeness) > MOST_LIKENESSES)
        g_hash_table_remove_all(suspects->by_likeness);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, suspects->by_likeness);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct suspect *suspect = value;
        if (due_ns(suspects, suspect) > now_ns)
            continue;
        if (ranges_overlap(spikes, suspect->span) == 0)
            suspect->cleared_ns = MAX(suspect->cleared_ns, span_length(suspect->span));
        suspect->span = (struct span){0};
    }
    suspects->judged_ns = now_ns;
}
