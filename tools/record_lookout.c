#include "tools/record_lookout.h"

#include "profiler/host/clock.h"
#include "schema/reader.h"
#include "tools/record_suspects.h"

// A busy server fills these rows in about 20 s, and one that is seldom asked never does.
#define HISTORY_ROWS 25000
#define LEAST_HISTORY_NS (5 * NS_PER_S)
#define MOST_HISTORY_NS (600 * NS_PER_S)
// The most that wait to be judged, or for the end of a hang: about 5 MB in the file.
#define HELD_ROWS 120000

// Looking takes 1% of a CPU at most, and a quarter of that when nothing is in a hurry.
#define REST_PER_WORK 100
#define IDLE_REST_PER_WORK 400
#define MOST_CREDIT_NS (300 * NS_PER_MS)

// How many rows had been put by a time.
struct mark {
    int64_t time_ns, rows;
};

struct lookout {
    struct writer *writer;
    struct reader *reader;
    struct suspects *suspects;
    struct sightings *sightings;
    int64_t patience_ns;

    GArray *marks; // struct mark, one a second, from the beginning of the history
    int64_t now_ns, judged_ns;
    int64_t looked_ns, rested_ns;
    int64_t credit_ns; // CPU time that has been saved up; it may be overdrawn
    bool is_due, is_last, can_see;
};

struct lookout *lookout_new(struct writer *writer, int64_t patience_ns)
{
    struct lookout *lookout = g_new(struct lookout, 1);
    int64_t start_ns = writer_header(writer)->start_ns;
    *lookout = (struct lookout){writer,
                                .suspects = suspects_new(),
                                .sightings = sightings_new(),
                                .patience_ns = patience_ns,
                                .marks = g_array_new(false, false, sizeof(struct mark)),
                                .now_ns = start_ns,
                                .judged_ns = start_ns,
                                .looked_ns = start_ns,
                                .rested_ns = start_ns + NS_PER_S,
                                .credit_ns = MOST_CREDIT_NS};
    g_array_append_vals(lookout->marks, &(struct mark){start_ns}, 1);
    writer_on_row(writer, suspects_add, lookout->suspects);
    return lookout;
}

void lookout_free(struct lookout *lookout)
{
    if (!lookout)
        return;
    writer_on_row(lookout->writer, NULL, NULL);
    reader_free(lookout->reader);
    suspects_free(lookout->suspects);
    sightings_free(lookout->sightings);
    g_array_unref(lookout->marks);
    g_free(lookout);
}

static void add_mark(struct lookout *lookout)
{
    GArray *marks = lookout->marks;
    struct mark mark = {lookout->now_ns};
    if (mark.time_ns < g_array_index(marks, struct mark, marks->len - 1).time_ns + NS_PER_S)
        return;
    for (enum table_id table = TABLE_SAMPLE; table < TABLE_COUNT; table++)
        mark.rows += writer_row_count(lookout->writer, table);
    g_array_append_val(marks, mark);
}

// The last mark up to a time, or the first of all.
static struct mark mark_at(const struct lookout *lookout, int64_t time_ns)
{
    const struct mark *marks = (const struct mark *)lookout->marks->data;
    guint i = lookout->marks->len - 1;
    while (i > 0 && marks[i].time_ns > time_ns)
        i--;
    return marks[i];
}

// How many rows have come since a time.
static int64_t rows_since(const struct lookout *lookout, int64_t time_ns)
{
    return mark_at(lookout, INT64_MAX).rows - mark_at(lookout, time_ns).rows;
}

static void advance(struct lookout *lookout, int64_t judged_ns)
{
    lookout->judged_ns = MAX(lookout->judged_ns, judged_ns);
    int64_t judged_rows = mark_at(lookout, lookout->judged_ns).rows;
    const struct mark *marks = (const struct mark *)lookout->marks->data;
    guint old = 0;
    for (; old + 1 < lookout->marks->len; old++) {
        int64_t left_ns = lookout->judged_ns - marks[old + 1].time_ns;
        if (left_ns < LEAST_HISTORY_NS ||
            (left_ns < MOST_HISTORY_NS && judged_rows - marks[old + 1].rows < HISTORY_ROWS))
            break;
    }
    g_array_remove_range(lookout->marks, 0, old);
}

bool lookout_plan(struct lookout *lookout, bool is_last)
{
    int64_t now_ns = writer_header(lookout->writer)->end_ns;
    lookout->credit_ns =
        MIN(MOST_CREDIT_NS, lookout->credit_ns + (now_ns - lookout->now_ns) / REST_PER_WORK);
    lookout->now_ns = now_ns;
    add_mark(lookout);

    bool is_calm = lookout->looked_ns > writer_header(lookout->writer)->start_ns &&
                   suspects_latest_ns(lookout->suspects) <= lookout->judged_ns &&
                   sightings_open_since_ns(lookout->sightings) == INT64_MAX;
    if (is_calm)
        advance(lookout, now_ns - HANG_NS);
    int64_t due_ns = MIN(suspects_due_ns(lookout->suspects), sightings_due_ns(lookout->sightings));
    due_ns = MIN(due_ns, is_calm ? INT64_MAX : lookout->rested_ns);
    bool is_full = !is_calm && rows_since(lookout, lookout->looked_ns) > HELD_ROWS;
    lookout->is_last = is_last;
    lookout->is_due = is_last || is_full || (lookout->credit_ns > 0 && now_ns >= due_ns);
    return lookout->is_due;
}

int64_t lookout_judged_ns(const struct lookout *lookout)
{
    return lookout->judged_ns;
}

int64_t lookout_history_ns(const struct lookout *lookout)
{
    return g_array_index(lookout->marks, struct mark, 0).time_ns;
}

bool lookout_can_see(const struct lookout *lookout)
{
    return lookout->can_see;
}

int64_t lookout_hang_ns(const struct lookout *lookout)
{
    return span_length((struct span){sightings_open_since_ns(lookout->sightings), lookout->now_ns});
}

bool lookout_look(struct lookout *lookout,
                  void (*tell)(void *data, struct analysis *subject, const struct sighting *),
                  void *data, GError **error)
{
    if (!lookout->is_due)
        return true;
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!lookout->reader && !(lookout->reader = reader_of_writer(lookout->writer, error)))
        return false;
    reader_limit_history(lookout->reader, NS_PER_S);
    g_autoptr(Recording) history =
        reader_load(lookout->reader, (struct span){lookout_history_ns(lookout), INT64_MAX}, error);
    if (!history)
        return false;

    g_autoptr(Service) service = service_new(history, &ANALYSIS_DEFAULTS);
    const struct spikes *spikes = spikes_of(service->subject);
    g_autoptr(GArray) news =
        sightings_update(lookout->sightings, spikes->list, history->range, lookout->is_last);
    for (guint i = 0; i < news->len; i++)
        tell(data, service->subject, &g_array_index(news, struct sighting, i));
    lookout->can_see |= spikes->covered->len > 0;

    int64_t now_ns = lookout->looked_ns = history->range.end_ns;
    suspects_judge(lookout->suspects, now_ns, spikes->spans);
    int64_t open_ns = sightings_open_since_ns(lookout->sightings);
    bool is_held =
        open_ns >= lookout_history_ns(lookout) && rows_since(lookout, open_ns) < HELD_ROWS;
    advance(lookout, MIN(now_ns - SETTLE_NS, is_held ? open_ns : INT64_MAX));

    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    lookout->credit_ns -= cost_ns;
    lookout->rested_ns =
        now_ns + CLAMP(cost_ns * IDLE_REST_PER_WORK, NS_PER_S, lookout->patience_ns);
    return true;
}
