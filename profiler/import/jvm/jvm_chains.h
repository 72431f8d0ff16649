// Puts the pieces of a JVM's log in order, as one chain for each run of the JVM.
//
// A piece goes on from another if its time does, and nothing says that it is another JVM's: a
// banner, an exit, falling numbers, or another time of birth. Among several, the one that it is
// shown to follow wins. A log with only uptime may not show whether a late piece is this JVM's,
// after a missing file, or an older one's. It is then taken for this one's, and the note on gaps
// says so.
//
// Pieces that overlap may each hide an edge, so a record is left out only if the chain has it.
#pragma once

#include "profiler/import/jvm/jvm_pieces.h"

// A record that only an overlapping piece has.
struct jvm_stray {
    struct jvm_mark mark; // it comes first, so that a mark finds it
    const struct jvm_piece *piece;
    int64_t offset; // in the spool
};

struct jvm_chain {
    GPtrArray *pieces;     // borrowed, in time order; no record is in two
    uint32_t first_number; // the lowest of theirs
    GTree *strays;         // its keys are struct jvm_stray, to be written among the pieces' records
    struct span seen;      // on their clock, with what was left out
    bool is_doubtful;      // it may be a part of another chain, behind an edge that was missed

    // The rest is jvm_chains.c's.
    int64_t last_cycle, safepoint_ns, quiet_ns, link_trust;
    int64_t last_ns;      // of its last pause, or 0
    struct jvm_mark last; // pause or stall
};

// Returns the chains in the order of the input. It takes time for each pair of a run and a piece
// that does not simply follow its neighbour, and reads the spool where those overlap.
GPtrArray *jvm_chains_make(struct job *job, const GPtrArray *pieces, struct jvm_spool *spool);
