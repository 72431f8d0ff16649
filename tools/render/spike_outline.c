#include "tools/render/spike_outline.h"

#include "analyzers/spikes/telling_frames.h"
#include "tools/render/fact_values.h"

enum { MOST_ROWS = 12, MOST_PARTS = 6 };
#define LEAST_PART_SHARE 0.01
// A shorter wait has no room for a label.
#define LABELLED_SHARE 0.1

struct outlining {
    struct analysis *analysis;
    const struct spike *spike;
    const struct path_step *steps;
    size_t count;
    uint32_t *alike;   // by step: the first that has its thread, state and words
    uint32_t *longest; // by such a first step: the longest of those like it
    GArray *threads;   // uint32_t: the id of each row's
    GArray *parts;     // struct share, by first step
};

static int64_t step_ns(const struct path_step *step)
{
    return step->end_ns - step->start_ns;
}

static json_t *state_json(const struct path_step *step)
{
    return value_text(step->state == PATH_UNATTRIBUTED ? NULL : path_state_names[step->state]);
}

static char *where_of(const struct outlining *outlining, const struct path_step *step)
{
    uint32_t stack_id = frames_of_step(outlining->analysis, step);
    return stack_id ? words_stack(outlining->analysis->recording, stack_id) : NULL;
}

static GArray *find_parts(struct outlining *outlining)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Tally) times = tally_new();
    for (uint32_t i = 0; i < outlining->count; i++) {
        const struct path_step *step = &outlining->steps[i];
        g_autofree char *where = where_of(outlining, step);
        char *key = g_strdup_printf("%u %d\n%s\n%s", step->thread_id, step->state, step->on ?: "",
                                    where ?: "");
        uint32_t first =
            GPOINTER_TO_UINT(g_hash_table_lookup(firsts, key) ?: GUINT_TO_POINTER(i + 1)) - 1;
        g_hash_table_insert(firsts, key, GUINT_TO_POINTER(first + 1));
        outlining->alike[i] = first;
        if (first == i || step_ns(step) > step_ns(&outlining->steps[outlining->longest[first]]))
            outlining->longest[first] = i;
        tally_add(times, first, step_ns(step));
    }
    GArray *parts = tally_shares(times);
    guint kept = MIN(parts->len, 1);
    while (kept < MIN(parts->len, MOST_PARTS) &&
           (double)g_array_index(parts, struct share, kept).ns >=
               LEAST_PART_SHARE * (double)tally_total(times))
        kept++;
    return g_array_set_size(parts, kept);
}

// Gives a thread a row, while there are any left.
static json_int_t row_of(struct outlining *outlining, uint32_t thread_id)
{
    GArray *threads = outlining->threads;
    for (guint row = 0; row < MIN(threads->len, MOST_ROWS); row++)
        if (g_array_index(threads, uint32_t, row) == thread_id)
            return row;
    if (threads->len <= MOST_ROWS)
        g_array_append_val(threads, thread_id);
    return threads->len - 1;
}

// Those that wait for a thread come before it.
static json_int_t row_of_step(struct outlining *outlining, const struct path_step *step)
{
    g_autoptr(GArray) waiters = g_array_new(false, false, sizeof(uint32_t));
    for (const struct path_link *link = step->link; link; link = link->from)
        g_array_prepend_val(waiters, link->thread_id);
    for (guint i = 0; i < waiters->len; i++)
        row_of(outlining, g_array_index(waiters, uint32_t, i));
    return row_of(outlining, step->thread_id);
}

static json_t *parts_json(struct outlining *outlining)
{
    json_t *parts = json_array();
    for (guint i = 0; i < outlining->parts->len; i++) {
        struct share part = g_array_index(outlining->parts, struct share, i);
        const struct path_step *step = &outlining->steps[part.id];
        g_autofree char *where = where_of(outlining, step);
        json_array_append_new(parts,
                              json_pack("{so sI so so so}", "ns", value_integer(part.ns), "row",
                                        row_of_step(outlining, step), "state", state_json(step),
                                        "on", value_text(step->on), "where", value_text(where)));
    }
    return parts;
}

// A step as it is drawn.
struct drawn {
    struct span span;
    size_t step;
};

static GArray *choose_steps(const struct outlining *outlining, size_t most)
{
    GArray *drawn = g_array_new(false, false, sizeof(struct drawn));
    const struct path_step *steps = outlining->steps;
    for (size_t i = 0; outlining->count <= most && i < outlining->count; i++)
        g_array_append_vals(drawn, &(struct drawn){{steps[i].start_ns, steps[i].end_ns}, i}, 1);
    struct span whole = spike_span(outlining->spike);
    for (size_t i = 0, at = 0; outlining->count > most && i < most; i++) {
        struct span slice = {whole.start_ns + (int64_t)((__int128)span_length(whole) * i / most),
                             whole.start_ns +
                                 (int64_t)((__int128)span_length(whole) * (i + 1) / most)};
        while (at + 1 < outlining->count &&
               steps[at].end_ns <= slice.start_ns + span_length(slice) / 2)
            at++;
        struct drawn *last = i ? &g_array_index(drawn, struct drawn, drawn->len - 1) : NULL;
        if (last && outlining->alike[last->step] == outlining->alike[at] &&
            steps[last->step].link == steps[at].link)
            last->span.end_ns = slice.end_ns;
        else
            g_array_append_vals(drawn, &(struct drawn){slice, at}, 1);
    }
    return drawn;
}

static json_t *piece_json(const struct outlining *outlining, json_int_t row, struct span span)
{
    return json_pack("[III]", row, (json_int_t)(span.start_ns - outlining->spike->start_ns),
                     (json_int_t)span_length(span));
}

static json_t *steps_json(struct outlining *outlining, const GArray *drawn)
{
    json_t *steps = json_array();
    for (guint i = 0; i < drawn->len; i++) {
        struct drawn one = g_array_index(drawn, struct drawn, i);
        const struct path_step *step = &outlining->steps[one.step];
        int64_t part = NONE;
        for (guint n = 0; n < outlining->parts->len; n++)
            if (g_array_index(outlining->parts, struct share, n).id == outlining->alike[one.step])
                part = n;
        json_t *piece = piece_json(outlining, row_of_step(outlining, step), one.span);
        json_array_append_new(piece, state_json(step));
        json_array_append_new(piece, value_integer(part));
        json_array_append_new(steps, piece);
    }
    return steps;
}

// A link also ends where a lock passes between two others, which wakes no one. `after` is a step
// that lies in it.
static bool ends_in_wake_up(const struct outlining *outlining, const struct path_link *link,
                            size_t after)
{
    if (link->wait)
        return link->wait->end_ns == link->end_ns && link->wait->by_thread_id == link->waker_id;
    while (after < outlining->count && outlining->steps[after].start_ns < link->end_ns)
        after++;
    return after < outlining->count && outlining->steps[after].thread_id == link->thread_id;
}

static json_t *waits_json(struct outlining *outlining, const GArray *drawn, size_t most)
{
    json_t *waits = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < drawn->len; i++) {
        size_t step = g_array_index(drawn, struct drawn, i).step;
        for (const struct path_link *link = outlining->steps[step].link;
             link && json_array_size(waits) < 2 * most && g_hash_table_add(seen, (void *)link);
             link = link->from) {
            json_t *piece = piece_json(outlining, row_of(outlining, link->thread_id),
                                       (struct span){link->start_ns, link->end_ns});
            json_array_append_new(piece, json_integer(row_of(outlining, link->waker_id)));
            json_array_append_new(piece, json_integer(ends_in_wake_up(outlining, link, step)));
            const struct path_step asleep = {.state = PATH_ASLEEP, .stack_id = link->stack_id};
            g_autofree char *where =
                (double)(link->end_ns - link->start_ns) >=
                        LABELLED_SHARE * (double)span_length(spike_span(outlining->spike))
                    ? where_of(outlining, &asleep)
                    : NULL;
            json_array_append_new(piece, value_text(where));
            json_array_append_new(waits, piece);
        }
    }
    return waits;
}

static json_t *rows_json(const struct outlining *outlining)
{
    const struct recording *recording = outlining->analysis->recording;
    json_t *rows = json_array();
    for (guint row = 0; row < outlining->threads->len; row++) {
        uint32_t id = row < MOST_ROWS ? g_array_index(outlining->threads, uint32_t, row) : 0;
        const struct thread *thread = &recording->threads[id];
        const struct process *process = &recording->processes[thread->process_id];
        const char *name = id                ? thread->name ?: process->name
                           : row < MOST_ROWS ? "the program"
                                             : "other threads";
        json_array_append_new(rows, json_pack("{so so so so}", "id", value_integer(id ?: NONE),
                                              "pid", value_integer(id ? process->pid : NONE), "tid",
                                              value_integer(id ? thread->tid : NONE), "name",
                                              value_text(name)));
    }
    return rows;
}

json_t *spike_outline(struct analysis *analysis, const struct spike *spike, size_t most_steps)
{
    const GArray *path = spike->path->steps;
    g_autofree uint32_t *alike = g_new(uint32_t, path->len), *longest = g_new(uint32_t, path->len);
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(uint32_t));
    struct outlining outlining = {
        analysis, spike, (const struct path_step *)path->data, path->len, alike, longest, threads};
    g_autoptr(GArray) parts = outlining.parts = find_parts(&outlining);
    g_autoptr(GArray) drawn = choose_steps(&outlining, most_steps);
    const struct path_step *main_step =
        parts->len ? &outlining.steps[longest[g_array_index(parts, struct share, 0).id]] : NULL;
    uint32_t stack_id = main_step ? frames_of_step(analysis, main_step) : 0;

    // In this order, so that the threads that matter most are the first to get rows.
    json_t *outline = json_pack("{so}", "parts", parts_json(&outlining));
    json_object_set_new(outline, "steps", steps_json(&outlining, drawn));
    json_object_set_new(outline, "waits", waits_json(&outlining, drawn, most_steps));
    const struct member members[] = {
        {"start_ns", value_integer(spike->start_ns)},
        {"end_ns", value_integer(spike->end_ns)},
        {"requests", value_integer(spike->requests)},
        {"goes_on", json_boolean(spike->goes_on)},
        {"cause", value_sentence(analysis->recording, spike->cause)},
        {"rows", rows_json(&outlining)},
        {"stack", value_stack(analysis->recording, stack_id)},
        {"rounded", json_boolean(path->len > most_steps)},
    };
    json_object_update_new(outline, value_object(members, G_N_ELEMENTS(members)));
    return outline;
}
