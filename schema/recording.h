// A recording, or a range of one, as plain arrays. reader.h loads it; nothing here touches a file.
//
// The reader renumbers ids, so an id is an index: `threads[sample->thread_id]`. In each table that
// has ids, row 0 is a placeholder for "none or unknown", so that every id can be looked up; real
// rows start at 1. Rows that have a time are sorted by it (by their start, if they have two).
#pragma once

#include "schema/rows.h"

struct recording {
    struct header header; // start_ns and end_ns are those of the whole file
    struct span range;    // the part that was loaded; {0, 0} if the recording has no times

    struct process *processes;
    struct thread *threads;
    struct module *modules;
    struct symbol *symbols; // symbols[0] is "[unknown]"
    struct source_file *source_files;
    struct frame *frames;
    struct stack *stacks; // a parent stands before its children; stacks[0] is "[unknown]" alone
    struct event *events;
    struct series *series;
    struct outsider *outsiders;
    struct resource *resources;
    size_t process_count, thread_count, module_count, symbol_count, source_file_count, frame_count,
        stack_count, event_count, series_count, outsider_count, resource_count;

    struct frame_name *frame_names;
    struct frame_rule *frame_rules;
    struct advice *advice;
    struct lock_name *lock_names;
    struct shared_lock *shared_locks;
    struct note *notes;
    struct processors *processors;
    struct coverage *coverage; // its ids are not indexes, and it has no placeholder
    struct loss *losses;
    struct expiry *expiries;  // likewise; in time order
    struct reading *readings; // all of them, whatever the range: the rest is the baseline
    size_t frame_name_count, frame_rule_count, advice_count, lock_name_count, shared_lock_count,
        note_count, processors_count, coverage_count, loss_count, expiry_count, reading_count;

    // These hold the rows that touch `range`, unclipped. Each thread's last transition before the
    // range is there too, and so is its last `switch` or `asleep` sample: a sleep may begin
    // earlier. Each long wait has one row, and one that never ended reaches as far as it is known
    // to have lasted: see open_waits.h.
    struct sample *samples;
    struct transition *transitions;
    struct thread_time *thread_times;
    struct long_wait *long_waits;
    struct lock_wait *lock_waits;
    struct long_turn *long_turns;
    struct exchange *exchanges;
    struct resumption *resumptions;
    struct histogram_bucket *histogram_buckets;
    struct throttle *throttles;
    struct pause *pauses;
    struct stall *stalls;
    size_t sample_count, transition_count, thread_time_count, long_wait_count, lock_wait_count,
        long_turn_count, exchange_count, resumption_count, histogram_bucket_count, throttle_count,
        pause_count, stall_count;

    GStringChunk *text; // owns every string
};

void recording_free(struct recording *recording);
typedef struct recording Recording;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

// Replaces the contents of `symbol_ids` (uint32_t) with the stack's symbols: leaf first, inlined
// functions included, never empty. O(depth).
void recording_stack_symbols(const struct recording *recording, uint32_t stack_id,
                             GArray *symbol_ids);

// The part of the range in which the process lived.
struct span recording_process_span(const struct recording *recording, uint32_t process_id);

// The set of spans (see span.h) in which `source` was on for a process with evidence no weaker than
// `weakest`, lost nothing, and has not expired. It lies inside recording_process_span. If the set
// is not empty, `evidence`, which may be NULL, receives the weakest evidence in it.
GArray *recording_covered(const struct recording *recording, uint32_t process_id,
                          enum source source, enum evidence weakest, enum evidence *evidence);

// The variable that a process has a lock in, or the runtime's name for it; NULL if it has none.
const char *recording_lock_name(const struct recording *recording, uint32_t process_id,
                                uint64_t address);
