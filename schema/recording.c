#include "schema/recording.h"

#include "schema/tables.h"

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        g_free(G_STRUCT_MEMBER(gpointer, recording, tables[id].rows_offset));
    g_clear_pointer(&recording->text, g_string_chunk_free);
    g_free(recording);
}

void recording_stack_symbols(const struct recording *recording, uint32_t stack_id,
                             GArray *symbol_ids)
{
    g_array_set_size(symbol_ids, 0);
    do {
        const struct frame *frame = &recording->frames[recording->stacks[stack_id].frame_id];
        for (uint32_t i = 0; i < frame->name_count; i++)
            g_array_append_val(symbol_ids, recording->frame_names[frame->first_name + i].symbol_id);
        stack_id = recording->stacks[stack_id].parent_id;
    } while (stack_id);
}

// NONE, as a start, is already the earliest time there is.
static struct span open_ended(int64_t start_ns, int64_t end_ns)
{
    return (struct span){start_ns, end_ns == NONE ? INT64_MAX : end_ns};
}

struct span recording_process_span(const struct recording *recording, uint32_t process_id)
{
    const struct process *process = &recording->processes[process_id];
    return span_clip(recording->range, open_ended(process->start_ns, process->end_ns));
}

// Whether the records of `source` travel with those that a loss row calls `lost`.
static bool is_lost_with(const struct coverage *range, enum source lost)
{
    switch (range->source) {
    case SOURCE_KERNEL_SAMPLES:
    case SOURCE_LOCKS:
        return lost == SOURCE_SAMPLES;
    case SOURCE_WAKEUPS:
        return lost == SOURCE_SWITCHES;
    case SOURCE_WAKERS:
        return lost == SOURCE_LONG_WAITS;
    case SOURCE_PAUSES:
    case SOURCE_THREAD_PAUSES:
    case SOURCE_ASSIST:
    case SOURCE_SWEEP:
    case SOURCE_LOCAL_GC:
    case SOURCE_BACKGROUND:
        return lost == (range->evidence == EVIDENCE_SAMPLED ? SOURCE_SAMPLES : SOURCE_PAUSES);
    case SOURCE_SWITCH_STACKS: // polled stacks pass through no ring
        return lost == SOURCE_SWITCH_STACKS && range->evidence != EVIDENCE_SAMPLED;
    default:
        return lost == range->source;
    }
}

static GArray *covered_with(const struct recording *recording, uint32_t process_id,
                            const struct coverage *wanted)
{
    struct span life = recording_process_span(recording, process_id);
    g_autoptr(GArray) on = spans_new();
    for (size_t i = 0; i < recording->coverage_count; i++) {
        const struct coverage *range = &recording->coverage[i];
        if (range->source == wanted->source && range->evidence == wanted->evidence &&
            (!range->process_id || range->process_id == process_id)) {
            struct span span = span_clip(life, open_ended(range->start_ns, range->end_ns));
            g_array_append_val(on, span);
        }
    }
    spans_unite(on);

    g_autoptr(GArray) holes = spans_new();
    for (size_t i = 0; on->len > 0 && i < recording->loss_count; i++) {
        const struct loss *loss = &recording->losses[i];
        if (is_lost_with(wanted, loss->source))
            g_array_append_vals(holes, &(struct span){loss->start_ns, loss->end_ns}, 1);
    }
    for (size_t i = 0; i < recording->expiry_count; i++) {
        const struct expiry *expiry = &recording->expiries[i];
        g_array_append_vals(holes, &(struct span){expiry->start_ns, expiry->end_ns}, 1);
    }
    spans_unite(holes);
    return spans_subtract(on, holes);
}

GArray *recording_covered(const struct recording *recording, uint32_t process_id,
                          enum source source, enum evidence weakest, enum evidence *evidence)
{
    GArray *all = spans_new();
    for (enum evidence level = EVIDENCE_EXACT; level <= weakest; level++) {
        const struct coverage wanted = {.source = source, .evidence = level};
        g_autoptr(GArray) spans = covered_with(recording, process_id, &wanted);
        int64_t before_ns = spans_length(all);
        g_array_append_vals(all, spans->data, spans->len);
        spans_unite(all);
        // Weaker evidence counts only where nothing stronger covers the same time.
        if (evidence && spans_length(all) > before_ns)
            *evidence = level;
    }
    return all;
}

const char *recording_lock_name(const struct recording *recording, uint32_t process_id,
                                uint64_t address)
{
    for (size_t i = 0; address && i < recording->lock_name_count; i++) {
        const struct lock_name *row = &recording->lock_names[i];
        if (row->process_id == process_id && row->address == address)
            return row->name;
    }
    return NULL;
}
