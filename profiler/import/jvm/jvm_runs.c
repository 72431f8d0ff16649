#include "profiler/import/jvm/jvm_runs.h"

#include "profiler/import/jvm/jvm_chains.h"
#include "profiler/import/jvm/jvm_pauses.h"
#include "profiler/import/notes.h"

#define RECENT_MARKS 32U

struct jvm {
    struct run *run;
    struct jvm_pauses pauses;
    GTreeNode *stray;                     // the chain's next, or NULL
    struct jvm_mark recent[RECENT_MARKS]; // a ring
    size_t mark_count;
    int64_t last_cycle; // the highest GC(n), or NONE
    int64_t missing_cycles, first_hole_line;
    const char *first_hole_file;
    int64_t gaps, gap_ns;
    // Since the latest new number: the longest time between two pieces, which is the gap if the
    // next number shows one; whether one of them may follow a gap; and whether one is known to.
    struct span longest_join;
    bool may_have_gap, has_gap;
    bool is_in_step; // that number followed the one before
    bool has_pauses, dropped_lines, has_unreadable, ends_in_pause;
};

static int64_t on_clock(struct job *job, const struct jvm_piece *piece, int64_t time_ns)
{
    if (piece->clock == JVM_CLOCK_WALL)
        time_ns = job_clock(job, (struct instant){time_ns, true});
    if (time_ns == NONE)
        job_fail(job, "its dates are decades apart; import each part by itself");
    return time_ns == NONE ? 0 : time_ns;
}

static void add_gap(struct jvm *jvm, struct span gap)
{
    if (span_length(gap) == 0)
        return;
    jvm->gaps++;
    jvm->gap_ns += span_length(gap);
    run_gap(jvm->run, gap);
}

static void follow_cycles(struct jvm *jvm, const struct jvm_piece *piece,
                          const struct jvm_record *record)
{
    if (record->line.cycle <= jvm->last_cycle)
        return;
    int64_t skipped = jvm->last_cycle == NONE ? 0 : record->line.cycle - jvm->last_cycle - 1;
    bool is_hole = skipped > JVM_SILENT_CYCLES;
    if (is_hole && !jvm->missing_cycles) {
        jvm->first_hole_line = record->line_number;
        jvm->first_hole_file = piece->file_name;
    }
    jvm->missing_cycles += is_hole ? skipped : 0;
    // Lone collections were picked out of a log. With the time between them gone, they would seem
    // to fill the run.
    if (!jvm->has_gap && (jvm->may_have_gap ? skipped > 0 : is_hole && jvm->is_in_step))
        add_gap(jvm, jvm->longest_join);
    jvm->is_in_step = jvm->last_cycle != NONE && !is_hole;
    jvm->last_cycle = record->line.cycle;
    jvm->longest_join = (struct span){0};
    jvm->may_have_gap = jvm->has_gap = false;
}

// A logger may pass a line on twice, and joined files may overlap by less than the rounding of
// their stamps. Two short pauses may look alike, so only a number, a name or a length beyond that
// rounding makes it sure.
static bool repeats(struct jvm *jvm, const struct jvm_record *record)
{
    const struct jvm_line *line = &record->line;
    bool is_sure = line->event == JVM_PAUSE ? line->cycle != NONE : *line->name != 0;
    if (!is_sure && line->duration_ns <= JVM_DISORDER_NS)
        return false;
    struct jvm_mark mark = jvm_mark_of(record);
    for (size_t i = 0; i < MIN(jvm->mark_count, RECENT_MARKS); i++)
        if (jvm_mark_equal(mark, jvm->recent[i]))
            return true;
    jvm->recent[jvm->mark_count++ % RECENT_MARKS] = mark;
    return false;
}

static void add(struct jvm *jvm, const struct jvm_piece *piece, const struct jvm_record *record)
{
    struct run *run = jvm->run;
    follow_cycles(jvm, piece, record);
    int64_t time_ns = on_clock(run->job, piece, record->time_ns);
    const struct jvm_line *line = &record->line;
    struct header *header = writer_header(run->job->writer);
    if (line->stamp.steady_ns != NONE && line->stamp.wall_ns != NONE && header->wall_ns == NONE) {
        header->clock_ns = line->stamp.steady_ns;
        header->wall_ns = line->stamp.wall_ns;
    }
    // A log that has been rotated begins later than its JVM.
    if (line->stamp.is_uptime && (line->event == JVM_BANNER || line->cycle == 0))
        span_include(&run->seen, 0);
    span_include(&run->seen, time_ns);
    if (line->event >= JVM_PAUSE && repeats(jvm, record))
        return;
    if (jvm_line_is_pause(line)) {
        jvm->has_pauses = true;
        jvm_pauses_add(&jvm->pauses, run, line, time_ns);
    } else if (line->event == JVM_STALL) {
        run_stall(run, jvm_line_span(line, time_ns), run_thread(run, line->name), KIND_LOCAL_GC);
    } else if (line->event == JVM_CPUS) {
        run_processors(run, PROCESSORS_AFFINITY, time_ns, line->count);
    }
}

// Adds those that come before `next`, or all if that is NULL.
static void add_strays(struct jvm *jvm, struct jvm_spool *spool, const struct jvm_record *next)
{
    for (; jvm->stray; jvm->stray = g_tree_node_next(jvm->stray)) {
        const struct jvm_stray *stray = g_tree_node_key(jvm->stray);
        const struct jvm_piece *piece = stray->piece;
        struct jvm_mark limit = next ? jvm_mark_of(next) : stray->mark;
        struct jvm_record record;
        if (jvm_mark_compare(&stray->mark, &limit) > 0 ||
            !jvm_spool_read(spool, piece->number, &(int64_t){stray->offset}, piece->end, &record))
            return;
        add(jvm, piece, &record);
    }
}

static void follow_join(struct jvm *jvm, const struct jvm_piece *piece)
{
    struct span join = {jvm->run->seen.end_ns,
                        on_clock(jvm->run->job, piece, piece->seen.start_ns)};
    if (jvm->pauses.has_work)
        join.start_ns = MAX(join.start_ns, jvm->pauses.work_end_ns);
    if (piece->follows_gap)
        add_gap(jvm, join);
    if (span_length(join) > span_length(jvm->longest_join))
        jvm->longest_join = join;
    jvm->has_gap |= piece->follows_gap;
    jvm->may_have_gap |= piece->may_follow_gap;
}

static void add_piece(struct jvm *jvm, const struct jvm_piece *piece, struct jvm_spool *spool)
{
    struct run *run = jvm->run;
    if (span_has_any(run->seen))
        follow_join(jvm, piece);
    struct jvm_record record;
    for (int64_t offset = piece->begin;
         job_commit(run->job) &&
         jvm_spool_read(spool, piece->number, &offset, piece->end, &record);) {
        add_strays(jvm, spool, &record);
        add(jvm, piece, &record);
    }
    span_include(&run->seen, on_clock(run->job, piece, piece->seen.end_ns));
    jvm->dropped_lines |= piece->dropped_lines;
    jvm->has_unreadable |= piece->has_unreadable;
    jvm->ends_in_pause |= piece->ends_in_pause;
}

static void write_notes(const struct jvm *jvm, const struct jvm_dialect *dialect)
{
    struct writer *writer = jvm->run->job->writer;
    uint32_t id = jvm->run->process_id;
    if (jvm->ends_in_pause)
        writer_add_note(writer, &note_jvm_log_cut_short, id, NONE, NULL);
    if (jvm->missing_cycles)
        writer_add_note(writer, &note_jvm_log_missing_cycles, id, NONE, jvm->first_hole_file,
                        NOTE_NUMBER("cycles", jvm->missing_cycles),
                        NOTE_NUMBER("line", jvm->first_hole_line));
    if (jvm->gaps)
        writer_add_note(writer, &note_jvm_log_gaps, id, NONE, NULL, NOTE_NUMBER("gaps", jvm->gaps),
                        NOTE_NUMBER("gap_s", (double)jvm->gap_ns / NS_PER_S));
    if (jvm->dropped_lines)
        writer_add_note(writer, dialect->if_dropped, id, NONE, NULL);
    if (!jvm->has_pauses)
        writer_add_note(writer, dialect->if_no_pauses, id, NONE, NULL);
    else if (!jvm->pauses.has_safepoints)
        writer_add_note(writer, &note_jvm_log_no_safepoints, id, NONE, NULL);
}

static void write_run(struct run *run, const struct jvm_chain *chain, struct jvm_spool *spool,
                      const struct jvm_dialect *dialect)
{
    struct jvm jvm = {run, .stray = g_tree_node_first(chain->strays), .last_cycle = NONE};
    for (guint i = 0; i < chain->pieces->len; i++)
        add_piece(&jvm, chain->pieces->pdata[i], spool);
    add_strays(&jvm, spool, NULL);
    jvm_pauses_end(&jvm.pauses, run);
    const struct jvm_piece *last = chain->pieces->pdata[chain->pieces->len - 1];
    span_include(&run->seen, on_clock(run->job, last, chain->seen.end_ns));
    if (last->tail_ns)
        run->seen.end_ns = MAX(
            run->seen.end_ns,
            job_clock(run->job, (struct instant){last->tail_ns, last->clock == JVM_CLOCK_WALL}));
    if (jvm.missing_cycles || jvm.gaps || jvm.dropped_lines || jvm.has_unreadable ||
        !jvm.pauses.has_safepoints)
        run->evidence = EVIDENCE_LOWER_BOUND;
    if (run->job->records && !run->job->failure)
        write_notes(&jvm, dialect);
}

void jvm_runs_read(struct job *job, const struct jvm_dialect *dialect)
{
    const struct run_class class = {"jvm", .is_other_make = !dialect->is_hotspot};
    struct jvm_spool *spool = jvm_spool_new(job);
    g_autoptr(GPtrArray) pieces = jvm_pieces_read(job, dialect->parse, spool);
    g_autoptr(GPtrArray) chains = jvm_chains_make(job, pieces, spool);
    struct runs *runs = runs_new(job, &class);
    bool has_doubt = false;
    for (guint i = 0; i < chains->len && !job->failure; i++) {
        const struct jvm_chain *chain = chains->pdata[i];
        const struct line *line =
            &((struct jvm_piece *)pieces->pdata[chain->first_number])->first_line;
        write_run(runs_peek(runs, line) ? runs_restart(runs, line) : runs_find(runs, line), chain,
                  spool, dialect);
        has_doubt |= chain->is_doubtful;
    }
    if (has_doubt)
        job_note(job, &note_jvm_log_doubtful_runs, NULL);
    runs_end(runs);
    jvm_spool_free(spool);
}
