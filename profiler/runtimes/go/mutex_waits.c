#include "profiler/runtimes/go/mutex_waits.h"

#define PIECE_NS NS_PER_S
// To date the ends of shorter waits would bias the total: looks favour those that end just after.
#define LOOKS_TO_DATE 10

// A look that saw some lock waited for.
struct glimpse {
    int64_t time_ns, until_ns;                 // the latter is the next look's, or INT64_MAX
    int64_t first_release_ns, last_release_ns; // between the two; 0 if none was seen
    bool is_answered;
    uint32_t thread_id, stack_id; // of the next release, if that is known
};

struct stay {
    struct sighting sighting;
    int64_t start_ns, piece_ns, end_ns; // the part from `piece_ns` on has no row yet
    int64_t ready_ns;                   // the time of the look that ended it
    int64_t seen_ns;                    // and of the last that saw it, if releases may date its end
    unsigned looks;
};

struct mutex_waits {
    int64_t looked_ns;
    GArray *open;         // struct stay, as of the last look
    GHashTable *places;   // by identity: the position in `open`, plus one
    GQueue ended;         // struct stay, oldest first
    GHashTable *glimpses; // by lock: its struct glimpse, oldest first
};

struct mutex_waits *mutex_waits_new(int64_t start_ns)
{
    const struct mutex_waits waits = {
        start_ns, g_array_new(false, false, sizeof(struct stay)), g_hash_table_new(NULL, NULL),
        .glimpses = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return g_memdup2(&waits, sizeof waits);
}

void mutex_waits_free(struct mutex_waits *waits)
{
    g_array_unref(waits->open);
    g_hash_table_unref(waits->places);
    g_queue_clear_full(&waits->ended, g_free);
    g_hash_table_unref(waits->glimpses);
    g_free(waits);
}

static struct stay *find_open(const struct mutex_waits *waits, uint64_t identity)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(waits->places, GSIZE_TO_POINTER(identity)));
    return place ? &g_array_index(waits->open, struct stay, place - 1) : NULL;
}

const struct sighting *mutex_waits_recall(const struct mutex_waits *waits, uint64_t identity)
{
    const struct stay *wait = find_open(waits, identity);
    return wait ? &wait->sighting : NULL;
}

static void end_piece(struct mutex_waits *waits, struct stay *wait, int64_t end_ns, int64_t time_ns)
{
    wait->end_ns = end_ns;
    wait->ready_ns = time_ns;
    g_queue_push_tail(&waits->ended, g_memdup2(wait, sizeof *wait));
    wait->piece_ns = end_ns;
}

static void add_glimpse(struct mutex_waits *waits, uint64_t lock, int64_t time_ns)
{
    GArray *glimpses = g_hash_table_lookup(waits->glimpses, GSIZE_TO_POINTER(lock));
    if (!glimpses)
        g_hash_table_insert(waits->glimpses, GSIZE_TO_POINTER(lock),
                            glimpses = g_array_new(false, false, sizeof(struct glimpse)));
    if (!glimpses->len ||
        g_array_index(glimpses, struct glimpse, glimpses->len - 1).time_ns < time_ns)
        g_array_append_vals(glimpses, &(struct glimpse){time_ns, INT64_MAX}, 1);
}

// The last glimpse of a lock before `time_ns`, or NULL.
static struct glimpse *glimpse_before(const struct mutex_waits *waits, uint64_t lock,
                                      int64_t time_ns)
{
    const GArray *glimpses = g_hash_table_lookup(waits->glimpses, GSIZE_TO_POINTER(lock));
    for (guint i = glimpses ? glimpses->len : 0; i-- > 0;)
        if (g_array_index(glimpses, struct glimpse, i).time_ns < time_ns)
            return &g_array_index(glimpses, struct glimpse, i);
    return NULL;
}

static gboolean drop_old_glimpses(void *lock G_GNUC_UNUSED, void *value, void *before_ns)
{
    GArray *glimpses = value;
    guint old = 0;
    while (old < glimpses->len &&
           g_array_index(glimpses, struct glimpse, old).time_ns < *(int64_t *)before_ns)
        old++;
    return g_array_remove_range(glimpses, 0, old)->len == 0;
}

void mutex_waits_look(struct mutex_waits *waits, int64_t time_ns, const GArray *sightings)
{
    int64_t between_ns = waits->looked_ns + (time_ns - waits->looked_ns) / 2;
    GArray *open = g_array_sized_new(false, false, sizeof(struct stay), sightings->len);
    for (guint i = 0; i < sightings->len; i++) {
        const struct sighting *sighting = &g_array_index(sightings, struct sighting, i);
        struct stay *known = find_open(waits, sighting->identity);
        struct stay wait = known ? *known : (struct stay){*sighting, between_ns, between_ns};
        if (known) {
            known->sighting.count = 0;
            g_hash_table_remove(waits->places, GSIZE_TO_POINTER(sighting->identity));
        }
        wait.sighting = *sighting;
        wait.looks++;
        if (between_ns - wait.piece_ns >= 2 * PIECE_NS)
            end_piece(waits, &wait, between_ns - PIECE_NS, time_ns);
        g_array_append_val(open, wait);
        add_glimpse(waits, sighting->lock, time_ns);
    }
    for (guint i = 0; i < waits->open->len; i++) {
        struct stay *wait = &g_array_index(waits->open, struct stay, i);
        struct glimpse *glimpse = glimpse_before(waits, wait->sighting.lock, time_ns);
        if (glimpse)
            glimpse->until_ns = time_ns;
        wait->seen_ns = wait->looks >= LOOKS_TO_DATE ? waits->looked_ns : 0;
        if (wait->sighting.count)
            end_piece(waits, wait, between_ns, time_ns);
    }

    g_array_unref(waits->open);
    waits->open = open;
    g_hash_table_remove_all(waits->places);
    int64_t needed_ns = time_ns - 3 * PIECE_NS;
    for (guint i = 0; i < open->len; i++) {
        const struct stay *wait = &g_array_index(open, struct stay, i);
        if (wait->sighting.identity)
            g_hash_table_insert(waits->places, GSIZE_TO_POINTER(wait->sighting.identity),
                                GUINT_TO_POINTER(i + 1));
    }
    g_hash_table_foreach_remove(waits->glimpses, drop_old_glimpses, &needed_ns);
    waits->looked_ns = time_ns;
}

int64_t mutex_waits_longest_ns(const struct mutex_waits *waits)
{
    int64_t start_ns = waits->looked_ns;
    for (guint i = 0; i < waits->open->len; i++)
        start_ns = MIN(start_ns, g_array_index(waits->open, struct stay, i).start_ns);
    return waits->looked_ns - start_ns;
}

bool mutex_waits_see_release(struct mutex_waits *waits, uint64_t lock, int64_t time_ns)
{
    struct glimpse *glimpse = glimpse_before(waits, lock, time_ns);
    if (glimpse && time_ns <= glimpse->until_ns) {
        glimpse->first_release_ns = glimpse->first_release_ns ?: time_ns;
        glimpse->last_release_ns = time_ns;
    }
    return glimpse && !glimpse->is_answered;
}

void mutex_waits_release(struct mutex_waits *waits, uint64_t lock, int64_t time_ns,
                         int64_t since_ns, uint32_t thread_id, uint32_t stack_id)
{
    for (struct glimpse *glimpse;
         (glimpse = glimpse_before(waits, lock, time_ns)) && !glimpse->is_answered;) {
        time_ns = glimpse->time_ns;
        glimpse->is_answered = true;
        glimpse->thread_id = time_ns >= since_ns ? thread_id : 0;
        glimpse->stack_id = time_ns >= since_ns ? stack_id : 0;
    }
}

// Only a release ends a wait, so it ended neither before the first nor after the last of them.
static void date_end(const struct mutex_waits *waits, struct stay *wait)
{
    const struct glimpse *glimpse =
        wait->seen_ns ? glimpse_before(waits, wait->sighting.lock, wait->seen_ns + 1) : NULL;
    if (glimpse && glimpse->last_release_ns)
        wait->end_ns = CLAMP(wait->end_ns, glimpse->first_release_ns, glimpse->last_release_ns);
}

// Gives the row the holder at the start of a piece, and returns until when that one had the lock.
static int64_t find_holder(const GArray *glimpses, const struct stay *wait, struct lock_wait *row)
{
    const struct glimpse *last = NULL;
    for (guint i = 0; glimpses && i < glimpses->len; i++) {
        const struct glimpse *glimpse = &g_array_index(glimpses, struct glimpse, i);
        if (glimpse->time_ns <= wait->piece_ns || glimpse->time_ns > wait->end_ns)
            continue;
        if (last && glimpse->stack_id != last->stack_id)
            return last->time_ns + (glimpse->time_ns - last->time_ns) / 2;
        last = glimpse;
        row->holder_stack_id = glimpse->stack_id;
        row->holder_thread_id = glimpse->stack_id ? glimpse->thread_id : 0;
        row->holder_evidence = glimpse->stack_id ? KNOWN_BY_WAKER : KNOWN_BY_NONE;
    }
    return wait->end_ns;
}

bool mutex_waits_take(struct mutex_waits *waits, int64_t horizon_ns, struct lock_wait *row)
{
    struct stay *wait = g_queue_peek_head(&waits->ended);
    if (!wait || wait->ready_ns > horizon_ns)
        return false;
    date_end(waits, wait);
    *row = (struct lock_wait){.start_ns = wait->start_ns,
                              .address = wait->sighting.lock,
                              .stack_id = wait->sighting.stack_id,
                              .source = SOURCE_RUNTIME_LOCKS};
    row->end_ns = find_holder(g_hash_table_lookup(waits->glimpses, GSIZE_TO_POINTER(row->address)),
                              wait, row);
    row->weight_ns = (row->end_ns - wait->piece_ns) * wait->sighting.count;
    wait->piece_ns = row->end_ns;
    if (wait->piece_ns == wait->end_ns)
        g_free(g_queue_pop_head(&waits->ended));
    return true;
}

void mutex_waits_forget_stacks(struct mutex_waits *waits)
{
    for (guint i = 0; i < waits->open->len; i++)
        g_array_index(waits->open, struct stay, i).sighting.stack_id = 0;
    for (GList *link = waits->ended.head; link; link = link->next)
        ((struct stay *)link->data)->sighting.stack_id = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->glimpses);
    for (GArray *glimpses; g_hash_table_iter_next(&each, NULL, (void **)&glimpses);)
        for (guint i = 0; i < glimpses->len; i++)
            g_array_index(glimpses, struct glimpse, i).stack_id = 0;
}
