// Cuts a JVM's log into pieces, inside which no line is missing or out of place. Rotated files come
// in any order, and once they are joined nothing marks their edges; so a cut is made wherever one
// may be. A needless cut does no harm, since jvm_chains.h joins the pieces again.
//
// An edge is missed where joined files skip so little that nothing shows it: one or two
// collections, or a short time in a log with no numbers. A file that belongs there is then merged
// in if it overlaps enough to show that, and otherwise becomes a run of its own, with a warning.
#pragma once

#include "profiler/import/jvm/jvm_spool.h"

// One thread logs every pause, in order, with a rounded stamp.
#define JVM_DISORDER_NS (2 * NS_PER_MS)
// A wall clock may be set, by a little.
#define JVM_CLOCK_STEP_NS (5 * NS_PER_S)
// A safepoint says how long ago the one before was. Stamps that agree are this close to that, and
// seldom as far from it as the second.
#define JVM_LINK_HOLDS_NS (3 * NS_PER_MS)
#define JVM_LINK_FAILS_NS (20 * NS_PER_MS)
// A collection or two that never pause may leave no line. A longer jump in their numbers is a hole.
#define JVM_SILENT_CYCLES 2

enum jvm_clock { JVM_CLOCK_UNSET, JVM_CLOCK_STEADY, JVM_CLOCK_WALL };

// What tells a record from the others of its run.
struct jvm_mark {
    enum jvm_event event;
    int64_t time_ns, duration_ns, cycle;
    guint name_hash;
};

// By time; the collector's work comes before a safepoint with the same stamp.
int jvm_mark_compare(const struct jvm_mark *a, const struct jvm_mark *b);

static inline bool jvm_mark_equal(struct jvm_mark a, struct jvm_mark b)
{
    return jvm_mark_compare(&a, &b) == 0;
}

static inline struct jvm_mark jvm_mark_of(const struct jvm_record *record)
{
    return (struct jvm_mark){record->line.event, record->time_ns, record->line.duration_ns,
                             record->line.cycle, g_str_hash(record->line.name)};
}

// JDK 8's first or last line of a rotated file.
struct jvm_margin {
    bool is_there;
    int64_t index, wall_ns;
};

// Its times are on its clock, and the wall clock's count from the Unix epoch.
struct jvm_piece {
    uint32_t number; // from 0, in the order of the input
    size_t file_number;
    const char *file_name;
    struct line first_line;      // with no text
    struct jvm_piece *neighbour; // just before it in its file, with no margin between; or NULL
    int64_t begin, end;          // in the spool

    enum jvm_clock clock;
    bool has_banner, has_exit, has_records, has_cycles, has_pauses;
    bool dropped_lines, has_unreadable, ends_in_pause;
    struct jvm_mark first; // pause; with none, the first record
    struct jvm_mark last;  // pause or stall; with none, the last record
    int64_t last_ns;       // of the last pause; with none, the last record
    struct span seen;
    int64_t tail_ns;  // the latest time of the eventless lines since the last event, or 0
    int64_t quiet_ns; // the longest time between two pauses
    int64_t birth_ns; // wall time less uptime; 0 if unknown
    // GC(n) of the first collection that begins in it, and the highest; NONE until there is one.
    int64_t first_cycle, last_cycle;
    // The stamp of its last safepoint, and of the one before its first by that one's word; or NONE.
    int64_t safepoint_ns, earlier_safepoint_ns;
    int64_t link_trust; // how many more such words have held than failed
    struct jvm_margin opened, closed;
    int64_t rotated_files; // 0 if unknown

    // jvm_chains.c sets these.
    struct jvm_chain *chain;
    bool follows_gap;
    bool may_follow_gap; // it does if even one number is skipped
};

// Whether a collection of that number cannot begin after `last_cycle` in one run.
static inline bool jvm_cycle_falls(int64_t cycle, int64_t last_cycle)
{
    return cycle == 0 ? last_cycle > 1
                      : last_cycle > JVM_SILENT_CYCLES && cycle < last_cycle - JVM_SILENT_CYCLES;
}

typedef void jvm_parser(const char *text, struct jvm_open_pause *open, struct jvm_line *line);

// Reads the rest of the job's input into `spool`. Returns its pieces, of which some may have no
// records.
GPtrArray *jvm_pieces_read(struct job *job, jvm_parser *parse, struct jvm_spool *spool);
