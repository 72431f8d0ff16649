#include "profiler/sources/waits/steering.h"

#include "profiler/bpf/waits/limits.h"
#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/sources/waits/cover.h"
#include "profiler/sources/waits/hooks.h"
#include "profiler/sources/waits/pace.h"
#include "profiler/sources/waits/report.h"

#define OVERDUE_NS (250 * NS_PER_MS)
#define TOP_BYTES 256 // of a stack: enough for the caller of a function that has no frame

// What we do takes effect now, while messages come later. So it is held until they have caught up.
struct change {
    int64_t time_ns;
    struct detail detail;
    bool only_lessens;
};

struct steering {
    struct session *session;
    struct wait_parameters parameters;
    struct pace pace;
    struct wait_cover cover;
    bool is_covered;
    GArray *changes; // oldest first
};

struct steering *steering_new(struct session *session)
{
    const struct profiler_options *user = session_options(session);
    bool copies = user->call_graph == CALL_GRAPH_AUTO || user->call_graph == CALL_GRAPH_DWARF;
    bool has_callers = user->call_graph != CALL_GRAPH_NONE;
    g_autoptr(GError) refusal = NULL;
    struct steering *steering = g_new0(struct steering, 1);
    steering->session = session;
    steering->parameters.options =
        (struct wait_options){.stack_bytes = copies ? user->stack_bytes : TOP_BYTES,
                              .sweep_stack_bytes = has_callers ? user->stack_bytes : TOP_BYTES,
                              .kernel_chain = has_callers,
                              .user_chain = has_callers && user->call_graph != CALL_GRAPH_DWARF};
    report_set_rules(&steering->parameters.options);
    steering->cover = (struct wait_cover){
        session_writer(session), session_offers(session, &(struct hook)WAIT_PLACES_HOOK, NULL),
        session_offers(session, &(struct hook)WAIT_LOCKS_HOOK, &refusal)};
    if (refusal)
        writer_add_note(session_writer(session), &note_kernel_locks_unseen, 0, NONE, NULL,
                        NOTE_TEXT("reason", refusal->message));
    steering->changes = g_array_new(false, false, sizeof(struct change));
    return steering;
}

void steering_free(struct steering *steering)
{
    if (!steering)
        return;
    g_array_unref(steering->changes);
    g_free(steering);
}

static struct detail detail_at(const struct steering *steering, uint64_t threshold_ns,
                               bool is_sampled)
{
    return (struct detail){(int64_t)threshold_ns,
                           (int64_t)is_sampled << steering->parameters.settings.sample_shift};
}

static void tune(struct steering *steering)
{
    session_tune(steering->session, WAITS_OBJECT, &steering->parameters,
                 sizeof steering->parameters);
}

static void adopt_pace(struct steering *steering)
{
    struct wait_settings *settings = &steering->parameters.settings;
    steering->pace.settings.overdue_ns = settings->overdue_ns;
    steering->pace.settings.epoch = settings->epoch;
    *settings = steering->pace.settings;
}

static struct wait_tally read_tally(struct steering *steering)
{
    g_autoptr(GString) copies = session_iterate(steering->session, WAITS_OBJECT, "wait_tallies");
    struct wait_tally sum = {0}, copy;
    if (!copies)
        return steering->pace.latest;
    for (size_t at = 0; at + sizeof copy <= copies->len; at += sizeof copy) {
        memcpy(&copy, copies->str + at, sizeof copy);
        sum.charged_rows += copy.charged_rows;
        for (int step = 0; step < WAIT_STEPS; step++) {
            sum.waits[step] += copy.waits[step];
            sum.asleep_ns[step] += copy.asleep_ns[step];
        }
    }
    return sum;
}

// Coverage never claims more than held: less from before the change, and more only from after it,
// by when the brake may have come on again.
void steering_update(struct steering *steering, int64_t now_ns)
{
    const struct wait_settings *settings = &steering->parameters.settings;
    struct wait_tally tally = read_tally(steering);
    pace_update(&steering->pace, &tally, session_wait_rate(steering->session, WAIT_COST_NS),
                now_ns);
    adopt_pace(steering);
    struct wait_options *options = &steering->parameters.options;
    if (options->stack_bytes > TOP_BYTES)
        options->stack_bytes = session_stack_bytes(steering->session);
    struct change changes[2] = {{now_ns, detail_at(steering, settings->threshold_ns, true), true}};
    tune(steering);
    changes[1].time_ns = clock_now_ns();
    uint64_t charged = read_tally(steering).charged_rows;
    changes[1].detail = detail_at(steering, braked_threshold_ns(settings, charged),
                                  !brake_stops_samples(settings, charged));
    g_array_append_vals(steering->changes, changes, G_N_ELEMENTS(changes));
}

void steering_start(struct steering *steering)
{
    pace_init(&steering->pace, session_wait_rate(steering->session, WAIT_COST_NS), clock_now_ns());
    steering->parameters.settings = (struct wait_settings){.overdue_ns = OVERDUE_NS, .epoch = 1};
    adopt_pace(steering);
    tune(steering);
}

void steering_finish(struct steering *steering)
{
    steering->parameters.settings.overdue_ns = 0;
    tune(steering);
}

void steering_cover(struct steering *steering, bool on, int64_t time_ns)
{
    steering->is_covered = on;
    if (on)
        wait_cover_set(&steering->cover, detail_at(steering, 0, true), time_ns);
    else
        wait_cover_end(&steering->cover, time_ns);
}

void steering_advance(struct steering *steering, int64_t time_ns)
{
    while (steering->is_covered && steering->changes->len &&
           g_array_index(steering->changes, struct change, 0).time_ns <= time_ns) {
        const struct change *change = &g_array_index(steering->changes, struct change, 0);
        (change->only_lessens ? wait_cover_lessen
                              : wait_cover_set)(&steering->cover, change->detail, change->time_ns);
        g_array_remove_index(steering->changes, 0);
    }
}

void steering_count_bucket(struct steering *steering)
{
    steering->pace.buckets++;
}

void steering_note_brake(struct steering *steering, uint64_t threshold_ns, int64_t time_ns)
{
    wait_cover_lessen(&steering->cover,
                      detail_at(steering, threshold_ns, threshold_ns < WAIT_CEILING_NS), time_ns);
}

// What was lost may have told of the brake, so only a later look at it can be believed.
void steering_note_loss(struct steering *steering, int64_t since_ns)
{
    steering->parameters.settings.epoch++;
    if (steering->parameters.settings.granted_rows == UINT64_MAX)
        return;
    steering_note_brake(steering, WAIT_CEILING_NS, since_ns);
    g_array_set_size(steering->changes, 0);
}
