#include "profiler/import/jvm/jvm_chains.h"

// Stamps of one JVM agree on its birth this well, unless the clock was set between them.
#define SAME_BIRTH_NS (100 * NS_PER_MS)
#define CLOCK_DRIFT_ONE_IN 2000

enum { STRAY_LIMIT = 100000 };

enum link { LINK_UNKNOWN, LINK_HOLDS, LINK_FAILS };

// How surely a piece goes on from a chain; the lower, the surer. Those below NEAR are the distance
// between their collections' numbers.
enum { NEAR = JVM_SILENT_CYCLES + 1, AS_IN_FILE, POSSIBLE, IMPOSSIBLE };

static struct jvm_piece *tail_of(const struct jvm_chain *chain)
{
    return chain->pieces->pdata[chain->pieces->len - 1];
}

// Whether the piece stands just after the chain's end in their file.
static bool is_neighbour(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    return piece->neighbour && piece->neighbour == tail_of(chain);
}

static bool both_have_numbers(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    return chain->last_cycle != NONE && piece->first_cycle != NONE;
}

static bool is_dated(const struct jvm_piece *piece)
{
    return piece->birth_ns || piece->clock == JVM_CLOCK_WALL;
}

static enum link link_files(const struct jvm_piece *tail, const struct jvm_piece *piece)
{
    const struct jvm_margin *before = tail->closed.is_there ? &tail->closed : &tail->opened;
    int64_t count = piece->rotated_files, index = piece->opened.index;
    if (index ? index - 1 != before->index : count && count - 1 != before->index)
        return LINK_FAILS;
    return tail->closed.is_there &&
                   llabs(piece->opened.wall_ns / NS_PER_S - tail->closed.wall_ns / NS_PER_S) <= 1
               ? LINK_HOLDS
               : LINK_UNKNOWN;
}

// Whether the log itself says that nothing lies between them, apart from collections' numbers.
static enum link link_of(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    const struct jvm_piece *tail = tail_of(chain);
    if (piece->opened.is_there && (tail->closed.is_there || tail->opened.is_there))
        return link_files(tail, piece);
    if (chain->safepoint_ns == NONE || piece->earlier_safepoint_ns == NONE)
        return LINK_UNKNOWN;
    int64_t error_ns = piece->earlier_safepoint_ns - chain->safepoint_ns;
    if (llabs(error_ns) <= JVM_LINK_HOLDS_NS)
        return LINK_HOLDS;
    return chain->link_trust + piece->link_trust > 0 && error_ns > JVM_LINK_FAILS_NS ? LINK_FAILS
                                                                                     : LINK_UNKNOWN;
}

// Where the log says nothing, only a silence much longer than any other shows a missing file.
static bool is_far(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    return (piece->first.time_ns - tail_of(chain)->last_ns) / 2 >
           MAX(chain->quiet_ns, piece->quiet_ns);
}

static bool may_be_one_jvm(const struct jvm_piece *a, const struct jvm_piece *b, int64_t slack_ns)
{
    return a->clock == b->clock &&
           (!a->birth_ns || !b->birth_ns || llabs(a->birth_ns - b->birth_ns) <= slack_ns) &&
           g_str_equal(a->first_line.prefix.stream, b->first_line.prefix.stream);
}

static int doubt_of(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    const struct jvm_piece *tail = tail_of(chain);
    bool has_numbers = both_have_numbers(chain, piece);
    // Only pauses are logged in order.
    bool is_in_time = piece->first.time_ns >= chain->last_ns - JVM_DISORDER_NS ||
                      (!piece->has_pauses && is_neighbour(chain, piece));
    if (piece->has_banner || !is_in_time || !may_be_one_jvm(tail, piece, JVM_CLOCK_STEP_NS) ||
        (has_numbers && jvm_cycle_falls(piece->first_cycle, chain->last_cycle)))
        return IMPOSSIBLE;
    if (link_of(chain, piece) == LINK_HOLDS)
        return 0;
    if (has_numbers && llabs(piece->first_cycle - chain->last_cycle - 1) <= NEAR)
        return (int)llabs(piece->first_cycle - chain->last_cycle - 1);
    if (tail->has_exit)
        return IMPOSSIBLE;
    if (is_neighbour(chain, piece))
        return AS_IN_FILE;
    // Time that turns back inside a file is a restart, unless something speaks for rotation.
    bool is_bare = chain->last_cycle == NONE && piece->last_cycle == NONE &&
                   chain->link_trust <= 0 && !is_dated(piece) && !piece->opened.is_there;
    if (is_bare && piece->file_number == tail->file_number && is_far(chain, piece))
        return IMPOSSIBLE;
    int64_t drift_ns = (piece->seen.end_ns - tail->last_ns) / CLOCK_DRIFT_ONE_IN;
    return may_be_one_jvm(tail, piece, SAME_BIRTH_NS + drift_ns) ? POSSIBLE : IMPOSSIBLE;
}

static void append(struct jvm_chain *chain, struct jvm_piece *piece)
{
    piece->chain = chain;
    g_ptr_array_add(chain->pieces, piece);
    span_include_all(&chain->seen, piece->seen);
    chain->first_number = MIN(chain->first_number, piece->number);
    chain->last_ns = MAX(chain->last_ns, piece->has_pauses ? piece->last_ns : 0);
    if (piece->has_pauses ||
        (piece->last.event == JVM_STALL && piece->last.time_ns >= chain->last.time_ns))
        chain->last = piece->last;
    chain->last_cycle = MAX(chain->last_cycle, piece->last_cycle);
    chain->safepoint_ns = MAX(chain->safepoint_ns, piece->safepoint_ns);
    chain->quiet_ns = MAX(chain->quiet_ns, piece->quiet_ns);
    chain->link_trust = MAX(chain->link_trust, piece->link_trust);
}

// Numbers that are skipped show other gaps, as the records are written.
static bool follows_gap(const struct jvm_chain *chain, const struct jvm_piece *piece,
                        enum link link)
{
    const struct jvm_piece *tail = tail_of(chain);
    bool has_numbers = chain->last_cycle != NONE || piece->last_cycle != NONE;
    if (is_neighbour(chain, piece))
        return link == LINK_FAILS && !has_numbers &&
               piece->earlier_safepoint_ns - chain->safepoint_ns > JVM_LOGGING_DELAY_NS;
    if (link != LINK_UNKNOWN)
        return link == LINK_FAILS;
    return has_numbers ? tail->has_banner && chain->last_cycle == NONE && piece->first_cycle > 0
                       : is_far(chain, piece);
}

static void join(struct jvm_chain *chain, struct jvm_piece *piece)
{
    enum link link = link_of(chain, piece);
    piece->follows_gap = follows_gap(chain, piece, link);
    piece->may_follow_gap =
        link == LINK_FAILS || (link == LINK_UNKNOWN && !is_neighbour(chain, piece));
    if (!piece->follows_gap)
        chain->quiet_ns = MAX(chain->quiet_ns, piece->first.time_ns - tail_of(chain)->last_ns);
    append(chain, piece);
}

// The offset after the record that has that mark, or NONE.
static int64_t find(struct jvm_spool *spool, const struct jvm_piece *piece, struct jvm_mark mark)
{
    struct jvm_record record;
    for (int64_t offset = piece->begin;
         jvm_spool_read(spool, piece->number, &offset, piece->end, &record);) {
        if (jvm_mark_equal(jvm_mark_of(&record), mark))
            return offset;
        if (jvm_line_is_pause(&record.line) && record.time_ns > mark.time_ns + JVM_LOGGING_DELAY_NS)
            break;
    }
    return NONE;
}

// Whether it does, and so all before it in its chain.
static bool ends_before(const struct jvm_piece *piece, int64_t time_ns)
{
    return piece->has_pauses && piece->seen.end_ns < time_ns;
}

static bool holds(struct jvm_spool *spool, const struct jvm_chain *chain, struct jvm_mark mark)
{
    for (guint i = chain->pieces->len; i-- > 0;) {
        const struct jvm_piece *piece = chain->pieces->pdata[i];
        if (ends_before(piece, mark.time_ns))
            break;
        if (jvm_mark_equal(piece->first, mark) ||
            (piece->seen.start_ns <= mark.time_ns && find(spool, piece, mark) != NONE))
            return true;
    }
    return g_tree_lookup(chain->strays, &mark) != NULL;
}

// A place among the records of a chain's pieces.
struct cursor {
    guint index;
    int64_t offset; // 0 for the start of that piece
};

// Whether the chain has the record from `*from` on. It moves that past what no later record of the
// same file can match, so that a whole piece takes one pass.
static bool advance(struct jvm_spool *spool, const struct jvm_chain *chain, struct cursor *from,
                    const struct jvm_record *wanted)
{
    struct jvm_mark mark = jvm_mark_of(wanted);
    struct jvm_record record;
    for (struct cursor at = *from; at.index < chain->pieces->len;
         at = (struct cursor){at.index + 1}) {
        const struct jvm_piece *piece = chain->pieces->pdata[at.index];
        at.offset = MAX(at.offset, piece->begin);
        while (jvm_spool_read(spool, piece->number, &at.offset, piece->end, &record)) {
            bool is_match = jvm_mark_equal(jvm_mark_of(&record), mark);
            bool is_pause = jvm_line_is_pause(&record.line);
            if (is_match || (is_pause && record.time_ns < mark.time_ns - JVM_LOGGING_DELAY_NS))
                *from = at;
            if (is_match || (is_pause && record.time_ns > mark.time_ns + JVM_LOGGING_DELAY_NS))
                return is_match;
        }
    }
    return false;
}

// Leaves out the piece's records before the offset `end`, but for those that the chain lacks.
static void drop_repeats(struct jvm_spool *spool, struct jvm_chain *chain, struct jvm_piece *piece,
                         int64_t end)
{
    struct cursor from = {chain->pieces->len};
    while (from.index > 0 &&
           !ends_before(chain->pieces->pdata[from.index - 1], piece->seen.start_ns))
        from.index--;
    struct jvm_record record;
    while (jvm_spool_read(spool, piece->number, &piece->begin, end, &record)) {
        if (record.line.event == JVM_CYCLE || advance(spool, chain, &from, &record))
            continue;
        if (g_tree_nnodes(chain->strays) > STRAY_LIMIT)
            break;
        struct jvm_stray *stray = g_new(struct jvm_stray, 1);
        *stray = (struct jvm_stray){jvm_mark_of(&record), piece, piece->begin - record.bytes};
        g_tree_replace(chain->strays, stray, stray);
    }
    span_include_all(&chain->seen, piece->seen);
}

// Nothing shows that two undated logs in one file, each from its JVM's start, are of one run.
static bool is_another_like_it(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    const struct jvm_piece *head = chain->pieces->pdata[0];
    bool may_be_start =
        piece->has_banner || piece->first_cycle == 0 ||
        (piece->last_cycle == NONE && !piece->opened.is_there && piece->link_trust <= 0);
    return may_be_start && !is_dated(piece) && head->file_number == piece->file_number &&
           jvm_mark_equal(head->first, piece->first) && jvm_mark_equal(head->last, piece->last);
}

// If the piece begins with records that the chain has, adds the rest of it, if there is any.
static bool absorb(struct jvm_spool *spool, struct jvm_chain *chain, struct jvm_piece *piece)
{
    if (!may_be_one_jvm(tail_of(chain), piece, JVM_CLOCK_STEP_NS) ||
        is_another_like_it(chain, piece))
        return false;
    // A JVM's start is in no later piece, which spares a log of many runs the search.
    const struct jvm_piece *head = chain->pieces->pdata[0];
    if (piece->has_banner && head->has_pauses && piece->has_pauses &&
        !jvm_mark_equal(head->first, piece->first))
        return false;
    // Lines with no pause have no marks to go by, and nothing to add but stalls.
    bool is_inside =
        !piece->has_pauses && !piece->has_banner && piece->first.time_ns < chain->last_ns;
    if (!is_inside && !holds(spool, chain, piece->first))
        return false;
    bool ends_inside =
        (is_inside && piece->last.event != JVM_STALL) || holds(spool, chain, piece->last);
    int64_t rest = ends_inside ? NONE : find(spool, piece, chain->last);
    if (rest == NONE && !ends_inside && piece->has_pauses)
        return false;
    drop_repeats(spool, chain, piece, rest == NONE ? piece->end : rest);
    if (rest != NONE)
        append(chain, piece);
    return true;
}

// False if the piece begins a run.
static bool place(struct jvm_spool *spool, const GPtrArray *chains, struct jvm_piece *piece)
{
    struct jvm_chain *own = piece->neighbour ? piece->neighbour->chain : NULL, *best = NULL;
    int own_doubt = own && is_neighbour(own, piece) ? doubt_of(own, piece) : IMPOSSIBLE;
    if (own_doubt <= NEAR) {
        join(own, piece);
        return true;
    }
    int least = IMPOSSIBLE;
    for (guint i = 0; i < chains->len; i++) {
        struct jvm_chain *chain = chains->pdata[i];
        if (own_doubt == IMPOSSIBLE && absorb(spool, chain, piece))
            return true;
        int doubt = doubt_of(chain, piece);
        if (doubt < least ||
            (best && doubt == least && tail_of(chain)->last_ns > tail_of(best)->last_ns)) {
            best = chain;
            least = doubt;
        }
    }
    if (best)
        join(best, piece);
    return best != NULL;
}

// Whether the piece, which begins a run, may as well be a part of the chain.
static bool may_be_part(const struct jvm_chain *chain, const struct jvm_piece *piece)
{
    const struct jvm_piece *head = chain->pieces->pdata[0];
    if (!may_be_one_jvm(tail_of(chain), piece, JVM_CLOCK_STEP_NS))
        return false;
    if (piece->has_pauses && jvm_mark_equal(head->first, piece->first))
        return true;
    if (!piece->has_banner)
        return !tail_of(chain)->has_exit || piece->first.time_ns <= chain->last_ns;
    if (!head->has_banner)
        return piece->seen.start_ns <= head->seen.start_ns;
    // Restarts often print their banners at the same uptime.
    return is_dated(piece) && piece->seen.start_ns == head->seen.start_ns;
}

// Collections are missing after its banner, so that may be a copy of another chain's.
static bool may_have_anothers_banner(const struct jvm_chain *chain)
{
    const struct jvm_piece *head = chain->pieces->pdata[0];
    int64_t first_cycle = NONE;
    for (guint i = 0; i < chain->pieces->len && first_cycle == NONE; i++)
        first_cycle = ((struct jvm_piece *)chain->pieces->pdata[i])->first_cycle;
    return head->has_banner && first_cycle > 0;
}

static int by_mark(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return jvm_mark_compare(a, b);
}

static struct jvm_chain *begin_chain(const GPtrArray *others, struct jvm_piece *piece)
{
    struct jvm_chain *chain = g_new(struct jvm_chain, 1);
    *chain = (struct jvm_chain){.pieces = g_ptr_array_new(),
                                .first_number = UINT32_MAX,
                                .strays = g_tree_new_full(by_mark, NULL, g_free, NULL),
                                .seen = NOTHING_SEEN,
                                .last_cycle = NONE,
                                .safepoint_ns = NONE};
    append(chain, piece);
    for (guint i = 0; i < others->len && !chain->is_doubtful; i++)
        chain->is_doubtful = may_be_part(others->pdata[i], piece);
    return chain;
}

static int by_time(const void *a, const void *b)
{
    const struct jvm_piece *x = *(struct jvm_piece *const *)a, *y = *(struct jvm_piece *const *)b;
    if (x->first.time_ns != y->first.time_ns)
        return x->first.time_ns < y->first.time_ns ? -1 : 1;
    if (x->has_banner != y->has_banner)
        return x->has_banner ? -1 : 1;
    return (x->last_ns > y->last_ns) - (x->last_ns < y->last_ns);
}

static int by_number(const void *a, const void *b)
{
    const struct jvm_chain *x = *(struct jvm_chain *const *)a, *y = *(struct jvm_chain *const *)b;
    return (int)x->first_number - (int)y->first_number;
}

static void free_chain(void *chain)
{
    g_ptr_array_unref(((struct jvm_chain *)chain)->pieces);
    g_tree_unref(((struct jvm_chain *)chain)->strays);
    g_free(chain);
}

GPtrArray *jvm_chains_make(struct job *job, const GPtrArray *pieces, struct jvm_spool *spool)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (guint i = 0; i < pieces->len; i++) {
        struct jvm_piece *piece = pieces->pdata[i];
        if (span_has_any(piece->seen))
            g_ptr_array_add(sorted, piece);
        else
            job->lacks_records |= piece->has_unreadable || piece->dropped_lines;
    }
    g_ptr_array_sort(sorted, by_time); // which is stable
    GPtrArray *chains = g_ptr_array_new_with_free_func(free_chain);
    // With one more than the limit, the job fails as they are written.
    for (guint i = 0; i < sorted->len && chains->len <= JOB_RUN_LIMIT && !job->failure; i++)
        if (!place(spool, chains, sorted->pdata[i]))
            g_ptr_array_add(chains, begin_chain(chains, sorted->pdata[i]));
    for (guint i = 0; i < chains->len; i++) {
        struct jvm_chain *chain = chains->pdata[i];
        chain->is_doubtful |= chains->len > 1 && may_have_anothers_banner(chain);
        if (g_tree_nnodes(chain->strays) > STRAY_LIMIT)
            job_fail(job,
                     "parts of it that overlap differ in over %d lines, which is the limit; import "
                     "each by itself",
                     STRAY_LIMIT);
    }
    g_ptr_array_sort(chains, by_number);
    return chains;
}
