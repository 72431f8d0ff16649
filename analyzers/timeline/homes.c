// A thread's home is where it waits for new work. No server's function names decide that. A read
// from an accepted socket and an accept are always home. A disk, an uninterruptible sleep, a write,
// a lock and a socket that the program connected never are. Polls, futexes, pipes and timers may be
// either, so a thread's stacks are compared. In order of weight, home is the one that:
// - does not run another's loop again from inside it, as Node's execSync does;
// - is ended by something other than a timer or a child;
// - recurs through the recording far more often than the other;
// - has fewer of the program's functions on it.
//
// A thread may have several homes: stacks that differ only in a runtime's frames, or a poll at
// which threads take turns and the futex where the rest are parked. A batch job has none.
#include "analyzers/timeline/homes.h"

#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

static bool has_symbol(const struct spot *spot, uint32_t symbol_id)
{
    for (guint i = 0; i < spot->symbols->len; i++)
        if (g_array_index(spot->symbols, uint32_t, i) == symbol_id)
            return true;
    return false;
}

// How many of their outermost functions are the same.
static guint shared_roots(const struct spot *a, const struct spot *b)
{
    guint a_count = a->symbols->len, b_count = b->symbols->len, roots = 0;
    while (roots < MIN(a_count, b_count) &&
           g_array_index(a->symbols, uint32_t, a_count - 1 - roots) ==
               g_array_index(b->symbols, uint32_t, b_count - 1 - roots))
        roots++;
    return roots;
}

// Whether `inner` runs the loop of `outer` again, from inside it: both begin and end with all of
// the same functions.
static bool is_nested(const struct spot *inner, const struct spot *outer)
{
    const uint32_t *in = (const uint32_t *)inner->symbols->data;
    const uint32_t *out = (const uint32_t *)outer->symbols->data;
    guint count = outer->symbols->len, leaves = 0;
    if (inner->symbols->len <= count)
        return false;
    while (leaves < count && in[leaves] == out[leaves])
        leaves++;
    return leaves + shared_roots(inner, outer) > count;
}

static bool is_surely_home(const struct haunt *haunt)
{
    return haunt->spot->way == WAY_CLIENT || haunt->spot->way == WAY_ACCEPT;
}

static bool brings_work(const struct haunt *haunt)
{
    return haunt->spot->way != WAY_EVENT && !haunt_is_timed(haunt);
}

static bool is_far_commoner(const struct haunt *a, const struct haunt *b)
{
    return a->presence >= HOME_PRESENCE_RATIO * b->presence ||
           (haunt_is_lively(a) && b->visits < 3 && a->presence >= b->presence);
}

// Which is likelier to be the home: positive for `a`. A thread comes home between any two pieces of
// work, and sleeps further from its entry while it does one.
static int compare_haunts(const struct haunt *a, const struct haunt *b)
{
    if (is_nested(a->spot, b->spot) || is_nested(b->spot, a->spot))
        return (int)b->spot->symbols->len - (int)a->spot->symbols->len;
    int by_presence = is_far_commoner(a, b) - is_far_commoner(b, a);
    int by_depth = (int)b->spot->depth - (int)a->spot->depth;
    int by_waker = brings_work(a) - brings_work(b);
    int by_stack = (a->spot->stack_id != 0) - (b->spot->stack_id != 0);
    if (is_surely_home(a) != is_surely_home(b) &&
        !haunt_hands_out_clients(is_surely_home(a) ? b : a))
        return is_surely_home(a) - is_surely_home(b);
    if (by_stack && a->spot->way == b->spot->way)
        return by_stack;
    if (by_waker && !(by_waker * by_presence < 0 && by_waker * by_depth <= 0))
        return by_waker;
    int by_length = (int)b->spot->symbols->len - (int)a->spot->symbols->len;
    return by_presence ? by_presence : by_depth ? by_depth : by_length;
}

// NULL if it has none that may be its home.
static struct haunt *likeliest(GArray *haunts, bool heeds_others)
{
    struct haunt *best = NULL;
    for (guint i = 0; i < haunts->len; i++) {
        struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        const struct spot *spot = haunt->spot;
        if (spot->way != WAY_ERRAND && !(heeds_others && spot->losses > spot->wins) &&
            (!best || compare_haunts(haunt, best) > 0))
            best = haunt;
    }
    return best;
}

// Whether a spot has a function of the program's that `home` lacks. Code with no name may be the
// same function, compiled again.
static bool strays(const struct recording *recording, const struct spot *spot,
                   const struct spot *home)
{
    for (guint i = 0; i < spot->symbols->len; i++) {
        uint32_t id = g_array_index(spot->symbols, uint32_t, i);
        if (symbol_is_own(recording, id) && !symbol_is_unnamed_jit(recording, id) &&
            !has_symbol(home, id))
            return true;
    }
    return false;
}

static bool polls_and_parks(const struct spot *a, const struct spot *b)
{
    return (a->way == WAY_EPOLL && b->way == WAY_FUTEX) ||
           (a->way == WAY_FUTEX && b->way == WAY_EPOLL);
}

// A thread may wait for work at several spots. To call one of them blocked is the worse mistake.
static bool is_another_home(const struct recording *recording, const struct haunt *haunt,
                            const struct haunt *home)
{
    const struct spot *spot = haunt->spot;
    if (spot->way == WAY_ERRAND)
        return false;
    if (haunt == home || is_surely_home(haunt))
        return true;
    if (is_nested(spot, home->spot))
        return false;
    // A runtime's scheduler, with none of the program's work on the stack.
    if (spot->depth == 0 && recording->stacks[spot->stack_id].roles & ROLE_BIT(ROLE_IDLE))
        return true;
    if (polls_and_parks(spot, home->spot))
        return spot->is_relayed || home->spot->is_relayed;
    // Its pool's queue, between two clients.
    if (is_surely_home(home))
        return spot->way != WAY_EVENT && haunt_hands_out_clients(haunt) &&
               spot->depth <= home->spot->depth;
    // Which of two such was chosen is chance.
    if (compare_haunts(haunt, home) == 0 && 2 * haunt->visits > home->visits)
        return true;
    bool is_as_common = HOME_PRESENCE_RATIO * haunt->presence > home->presence;
    return spot->way == home->spot->way &&
           (!strays(recording, spot, home->spot) ||
            (is_as_common && spot->depth <= home->spot->depth + 1 &&
             brings_work(haunt) == brings_work(home) && haunt_is_lively(haunt)));
}

// Whether a thread often sleeps at an epoll, and often at a futex. Returns the former if so.
static struct spot *relay_of(const GArray *haunts)
{
    const struct haunt *poll = NULL, *park = NULL;
    for (guint i = 0; i < haunts->len; i++) {
        const struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        const struct haunt **kept = haunt->spot->way == WAY_EPOLL ? &poll : &park;
        if ((haunt->spot->way == WAY_EPOLL || haunt->spot->way == WAY_FUTEX) &&
            (!*kept || haunt->presence > (*kept)->presence))
            *kept = haunt;
    }
    bool is_alike = poll && park &&
                    HOME_PRESENCE_RATIO * MIN(poll->presence, park->presence) >
                        MAX(poll->presence, park->presence);
    return is_alike && MIN(poll->visits, park->visits) >= LEAST_TURNS ? poll->spot : NULL;
}

// Where two threads of a process do so, they take turns at one poll, and the others are parked.
static void find_relays(struct analysis *process, struct haunts *haunts)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct rows threads = analysis_threads(process);
    for (size_t i = 0; i < threads.count; i++) {
        const GArray *list = haunts->of_thread[threads.at[i]];
        struct spot *spot = list ? relay_of(list) : NULL;
        if (spot && !g_hash_table_add(seen, spot))
            spot->is_relayed = true;
    }
}

// A thread that is stuck throughout shows no habit, so each spot is also judged by other threads.
static void vote(const struct recording *recording, GArray *haunts, GHashTable *winners)
{
    const struct haunt *home = likeliest(haunts, false);
    if (!home || home->visits < LEAST_TURNS)
        return;
    if (brings_work(home))
        g_hash_table_add(winners, home->spot);
    for (guint i = 0; i < haunts->len; i++) {
        const struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        if (is_another_home(recording, haunt, home))
            haunt->spot->wins++;
        else if (haunt->spot->depth > 0 && brings_work(home))
            haunt->spot->losses++;
    }
}

// A thread that serves one request may never sleep at home. It has that of the threads most like
// it.
static void borrow_home(const struct recording *recording, GArray *haunts, GHashTable *winners)
{
    const struct haunt *own = likeliest(haunts, false);
    if (!own || own->spot->wins || own->fed_from_outside || is_surely_home(own))
        return;
    struct spot *best = NULL;
    guint most = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, winners);
    for (struct spot *spot; g_hash_table_iter_next(&each, (void **)&spot, NULL);) {
        guint roots = shared_roots(spot, own->spot);
        bool is_better = roots > most || (roots == most && best && spot->stack_id < best->stack_id);
        if (is_better && spot->depth < own->spot->depth &&
            symbol_is_own(recording,
                          g_array_index(spot->symbols, uint32_t, spot->symbols->len - roots))) {
            best = spot;
            most = roots;
        }
    }
    if (best)
        g_array_append_vals(haunts, &(struct haunt){best, own->presence}, 1);
}

static const struct haunt *choose_homes(const struct recording *recording, GArray *haunts)
{
    const struct haunt *home = likeliest(haunts, true);
    for (guint i = 0; home && i < haunts->len; i++) {
        struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        haunt->is_home = is_another_home(recording, haunt, home);
        haunt->spot->is_relayed |= haunt->is_home && haunt->spot->way == WAY_EPOLL &&
                                   polls_and_parks(haunt->spot, home->spot);
    }
    return home;
}

// A thread that no work waits for has no turns, and is blocked only where it surely is.
static void mark_blocked(struct haunts *haunts, uint32_t thread_id, const struct haunt *home,
                         enum duty duty, GArray *segments)
{
    const struct recording *recording = haunts->all->recording;
    const GArray *list = haunts->of_thread[thread_id];
    g_autoptr(GHashTable) away = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < list->len; i++) {
        const struct haunt *haunt = &g_array_index(list, struct haunt, i);
        if (!haunt->is_home && (duty >= DUTY_LOOP || !home || haunt->spot->way == WAY_ERRAND))
            g_hash_table_add(away, haunt->spot);
    }
    bool has_own_client = home && home->spot->way == WAY_CLIENT;
    for (guint i = 0; i < segments->len && g_hash_table_size(away) > 0; i++) {
        struct segment *sleep = &g_array_index(segments, struct segment, i);
        if (!segment_is_idle_sleep(sleep) ||
            !g_hash_table_contains(away, haunts_spot(haunts, sleep)))
            continue;
        // It goes at its client's pace, and keeps no other waiting.
        if (has_own_client && waited_on(recording, sleep).kind == RESOURCE_CLIENT)
            continue;
        sleep->kind = KIND_BLOCKED;
        sleep->kinds = KIND_BIT(KIND_BLOCKED);
    }
}

// The median time from one sleep at home to the next.
static int64_t usual_turn_ns(const GArray *segments)
{
    g_autoptr(GArray) lengths = g_array_new(false, false, sizeof(int64_t));
    int64_t left_ns = NONE, untimed = 0;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *sleep = &g_array_index(segments, struct segment, i);
        if (!segment_is_idle_sleep(sleep))
            continue;
        untimed += sleep->estimated ? span_length(segment_span(sleep)) / NS_PER_MS : 0;
        if (left_ns != NONE && sleep->start_ns > left_ns && !sleep->estimated)
            g_array_append_vals(lengths, &(int64_t){sleep->start_ns - left_ns}, 1);
        // Totals leave some slack in a turn, which is laid out as sleep.
        bool is_slack = sleep->estimated && span_length(segment_span(sleep)) < WAKE_LATENCY_NS;
        left_ns = is_slack ? left_ns : sleep->estimated ? NONE : sleep->end_ns;
    }
    if (untimed >= lengths->len)
        return 0;
    g_array_sort(lengths, time_compare);
    return g_array_index(lengths, int64_t, (lengths->len - untimed - 1) / 2);
}

struct habit *homes_find(struct analysis *all, GArray *const *segments)
{
    const struct recording *recording = all->recording;
    g_autoptr(Haunts) haunts = haunts_new(all, segments);
    for (guint i = 0; i < all->processes->len; i++)
        find_relays(analysis_process(all, i), haunts);
    g_autoptr(GHashTable) winners = g_hash_table_new(NULL, NULL);
    for (size_t id = 0; id < recording->thread_count; id++)
        if (haunts->of_thread[id])
            vote(recording, haunts->of_thread[id], winners);
    for (size_t id = 0; id < recording->thread_count; id++)
        if (haunts->of_thread[id] && haunts->answers[id])
            borrow_home(recording, haunts->of_thread[id], winners);
    g_autofree const struct haunt **homes = g_new0(const struct haunt *, recording->thread_count);
    for (size_t id = 0; id < recording->thread_count; id++)
        if (haunts->of_thread[id])
            homes[id] = choose_homes(recording, haunts->of_thread[id]);

    struct habit *habits = duties_find(haunts, homes, segments);
    for (uint32_t id = 0; id < recording->thread_count; id++) {
        if (haunts->of_thread[id])
            mark_blocked(haunts, id, homes[id], habits[id].duty, segments[id]);
        if (habits[id].duty >= DUTY_LOOP)
            habits[id].usual_ns = usual_turn_ns(segments[id]);
    }
    return habits;
}
