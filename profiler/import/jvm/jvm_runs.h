// Writes the runs that a JVM's log holds, in whatever order its files come. jvm_pieces.h cuts the
// log, jvm_chains.h orders the pieces, and jvm_pauses.h places the pauses.
#pragma once

#include "profiler/import/jvm/jvm_pieces.h"
#include "schema/note.h"

struct jvm_dialect {
    jvm_parser *parse;
    // The notes for a run with no pause, and for one with JVM_DROPPED.
    const struct note_type *if_no_pauses, *if_dropped;
    bool is_hotspot;
};

// Reads the rest of the job's input.
void jvm_runs_read(struct job *job, const struct jvm_dialect *dialect);
