#include "tools/record_retention.h"

#include "analyzers/decision.h"
#include "analyzers/thresholds.h"
#include "schema/expirer.h"
#include "tools/condition.h"
#include "tools/notes.h"

#define AROUND_HIT_NS (5 * NS_PER_S)
#define AFTER_SPIKE_NS NS_PER_S
#define WORST_SPIKES 10
#define ROW_BYTES 28               // on disk, with its share of the stacks
#define LEAST_PIN_BYTES (16 << 10) // so that an idle program's hits run out too
#define TIDY_PERIOD_NS (10 * NS_PER_S)
#define FORGET_ENTRIES 2000 // a smaller dictionary is not worth naming everything again

struct retention {
    const struct record_options *options;
    struct writer *writer;
    struct profiler *profiler;
    struct expirer *expirer;

    int64_t *hit_until_ns; // for each trigger: the end of its latest hit
    int64_t hit_count;
    double pinned_bytes;
    struct span worst[WORST_SPIKES]; // in no order
    int64_t tidied_ns;

    int64_t watched_ns, cut_ns; // as planned
    bool thins, sweeps;
};

struct retention *retention_new(const struct record_options *options, struct writer *writer,
                                struct profiler *profiler)
{
    struct retention *retention = g_new(struct retention, 1);
    *retention = (struct retention){options,
                                    writer,
                                    profiler,
                                    expirer_new(writer),
                                    g_new0(int64_t, options->triggers->len),
                                    .tidied_ns = writer_header(writer)->start_ns};
    return retention;
}

void retention_free(struct retention *retention)
{
    if (!retention)
        return;
    expirer_free(retention->expirer);
    g_free(retention->hit_until_ns);
    g_free(retention);
}

int64_t retention_hit_count(const struct retention *retention)
{
    return retention->hit_count;
}

static double bytes_per_ns(const struct recording *recording)
{
    size_t rows = recording->sample_count + recording->transition_count + recording->pause_count +
                  recording->stall_count + recording->thread_time_count +
                  2 * (recording->long_wait_count + recording->lock_wait_count); // which are wider
    return (double)rows * ROW_BYTES / MAX(1, span_length(recording->range));
}

static int64_t around_ns(const struct retention *retention)
{
    return MIN(AROUND_HIT_NS, retention->options->keep_ns);
}

static void keep_hit(struct retention *retention, const struct recording *latest,
                     const struct condition *trigger, const struct decision *decision, bool is_new)
{
    const struct record_options *options = retention->options;
    struct span where = decision->where;
    if (retention->pinned_bytes >= (double)(options->trigger_mib << 20)) {
        writer_add_note(retention->writer, &note_trigger_full, 0, where.start_ns, NULL,
                        NOTE_NUMBER("kept_mib", options->trigger_mib));
        return;
    }
    int64_t added_ns =
        expirer_pin(retention->expirer, (struct span){where.start_ns - around_ns(retention),
                                                      where.end_ns + around_ns(retention)});
    if (options->keep_ns)
        retention->pinned_bytes += (double)added_ns * bytes_per_ns(latest);
    if (!is_new)
        return;

    // This is what bounds the notes of hits.
    retention->pinned_bytes += LEAST_PIN_BYTES;
    g_autofree char *reason = condition_reason(latest, decision);
    writer_add_note(
        retention->writer, &note_trigger_held, 0, where.start_ns, condition_text(trigger),
        NOTE_NUMBER("after_s", (double)(where.start_ns - latest->header.start_ns) / NS_PER_S),
        NOTE_TEXT("reason", reason));
}

// The latest seconds do not show the habits by which a spike is judged. Only what is too short for
// the lookout is decided on them.
static struct decision decide(struct service *service, const struct condition *trigger)
{
    if (trigger->of != CONDITION_SPIKE)
        return decision_for(service, trigger);
    struct span span = decision_longest_standstill(service->subject);
    return span_length(span) > 0 && span_length(span) < SPIKE_LEAST_NS
               ? decision_for_spike(trigger, span, NULL)
               : (struct decision){OUTCOME_CLEAR};
}

void retention_watch(struct retention *retention, struct service *service)
{
    const struct recording *latest = service->subject->recording;
    const GPtrArray *triggers = retention->options->triggers;
    for (guint i = 0; i < triggers->len; i++) {
        const struct condition *trigger = triggers->pdata[i];
        g_auto(Decision) decision = decide(service, trigger);
        // At first a source may simply not have begun.
        if (decision.outcome == OUTCOME_UNDECIDED &&
            latest->range.start_ns > latest->header.start_ns)
            writer_add_note(retention->writer, &note_trigger_undecided, 0, NONE,
                            condition_text(trigger));
        // A window is shortened to fit what was loaded, and the whole one may yet turn out well.
        if (decision.outcome != OUTCOME_HOLDS ||
            span_length(decision.where) < condition_window_ns(trigger))
            continue;

        // The ranges that are looked at overlap, so one hit is seen several times. It may hide a
        // lesser one after it, but that lies within what is kept around it.
        bool is_new = decision.where.start_ns > retention->hit_until_ns[i];
        retention->hit_until_ns[i] = MAX(retention->hit_until_ns[i], decision.where.end_ns);
        retention->hit_count += is_new;
        decision.where.end_ns = MAX(decision.where.end_ns, latest->range.end_ns);
        keep_hit(retention, latest, trigger, &decision, is_new);
    }
}

static void hold_if_worst(struct retention *retention, struct span spike)
{
    struct span *least = retention->worst, *end = retention->worst + WORST_SPIKES;
    for (struct span *worst = retention->worst; worst < end; worst++)
        least = span_length(*worst) < span_length(*least) ? worst : least;
    if (span_length(spike) <= span_length(*least))
        return;
    *least = spike;
    g_autoptr(GArray) held = spans_new();
    for (const struct span *worst = retention->worst; worst < end; worst++)
        if (span_length(*worst) > 0)
            g_array_append_vals(held,
                                &(struct span){worst->start_ns - around_ns(retention),
                                               worst->end_ns + AFTER_SPIKE_NS},
                                1);
    spans_unite(held);
    expirer_hold(retention->expirer, held);
}

void retention_keep_spike(struct retention *retention, struct analysis *subject,
                          const struct sighting *sighting)
{
    hold_if_worst(retention, sighting->span);
    const GPtrArray *triggers = retention->options->triggers;
    for (guint i = 0; i < triggers->len; i++) {
        const struct condition *trigger = triggers->pdata[i];
        if (trigger->of != CONDITION_SPIKE)
            continue;
        g_auto(Decision) decision = decision_for_spike(trigger, sighting->span, sighting->spike);
        if (decision.outcome != OUTCOME_HOLDS)
            continue;
        retention->hit_count++;
        keep_hit(retention, subject->recording, trigger, &decision, true);
    }
}

void retention_plan(struct retention *retention, int64_t watched_ns, int64_t cut_ns)
{
    int64_t keep_ns = retention->options->keep_ns;
    retention->watched_ns = watched_ns;
    retention->cut_ns = cut_ns;
    retention->thins = keep_ns && watched_ns - retention->tidied_ns >=
                                      CLAMP(keep_ns, TIDY_PERIOD_NS, 60 * NS_PER_S);
    retention->sweeps =
        retention->thins && profiler_status(retention->profiler).dictionary_size >= FORGET_ENTRIES;
    if (retention->thins)
        retention->tidied_ns = watched_ns;
    if (retention->sweeps) {
        profiler_forget(retention->profiler);
        expirer_mark(retention->expirer);
    }
}

bool retention_expire(struct retention *retention, GError **error)
{
    struct expirer *expirer = retention->expirer;
    return (!retention->options->keep_ns || expirer_cut(expirer, retention->cut_ns, error)) &&
           (!retention->thins || expirer_thin(expirer, retention->watched_ns, error)) &&
           (!retention->sweeps || expirer_sweep(expirer, error));
}
