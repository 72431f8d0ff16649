#include "profiler/import/jvm/jvm_pieces.h"

// The lines of other threads may be held up behind a slow disk.
#define LINE_DISORDER_NS (60 * NS_PER_S)

// Past the first, a cut is made only where it must be.
enum { NEEDLESS_CUT_LIMIT = 40000, PIECE_LIMIT = 50000 };

// The lines since a file began, or time turned back.
struct stretch {
    int64_t last_cycle;     // the highest, or NONE
    int64_t steps, step_ns; // from one event to the next: how many, and about the longest
};

// One of the programs that share a log.
struct stream {
    struct jvm_piece *piece; // its latest, or NULL
    struct jvm_open_pause open;
    size_t file_number; // of its latest line
    int64_t last_cycle; // of the latest record in the spool
    struct stretch stretch;
    // What has stood above the next piece.
    bool has_header;
    struct jvm_margin opened;
    int64_t rotated_files;
};

struct cutter {
    struct job *job;
    jvm_parser *parse;
    struct jvm_spool *spool;
    GPtrArray *pieces;
    GHashTable *streams; // prefix.stream -> struct stream
};

int jvm_mark_compare(const struct jvm_mark *a, const struct jvm_mark *b)
{
    const int64_t keys[][2] = {{a->time_ns, b->time_ns},
                               {a->event, b->event},
                               {a->cycle, b->cycle},
                               {a->duration_ns, b->duration_ns},
                               {a->name_hash, b->name_hash}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

// The line's time on the piece's clock, or NONE. A line with no stamp may have its logger's.
static int64_t time_of(struct jvm_piece *piece, const struct line *line, struct jvm_line *parsed)
{
    struct jvm_stamp *stamp = &parsed->stamp;
    if (!jvm_stamp_has_time(stamp) && parsed->event >= JVM_PAUSE) {
        *stamp = (struct jvm_stamp){NONE, false, line->prefix.wall_ns, NS_PER_MS};
        parsed->stamps_start = false;
    }
    if (!piece->clock && parsed->event != JVM_NOTHING && jvm_stamp_has_time(stamp))
        piece->clock = stamp->steady_ns != NONE ? JVM_CLOCK_STEADY : JVM_CLOCK_WALL;
    return piece->clock == JVM_CLOCK_WALL ? stamp->wall_ns : piece->clock ? stamp->steady_ns : NONE;
}

static int64_t birth_ns(const struct jvm_stamp *stamp)
{
    return stamp->steady_ns != NONE && stamp->wall_ns != NONE ? stamp->wall_ns - stamp->steady_ns
                                                              : 0;
}

// The other pauses of a concurrent collection may come after many later collections.
static bool begins_cycle(const struct jvm_line *parsed)
{
    static const char *const later[] = {"Pause Mark End", "Pause Relocate", "Pause Remark",
                                        "Pause Cleanup", "Pause Final"};
    for (size_t i = 0; i < G_N_ELEMENTS(later); i++)
        if (g_str_has_prefix(parsed->name, later[i]))
            return false;
    return parsed->event == JVM_PAUSE && parsed->cycle != NONE;
}

static bool must_cut(const struct jvm_piece *piece, const struct jvm_line *parsed, int64_t time_ns)
{
    if (parsed->event == JVM_BANNER)
        return piece->has_cycles;
    if (time_ns == NONE || !piece->has_records)
        return false;
    int64_t born_ns = birth_ns(&parsed->stamp);
    return (begins_cycle(parsed) && jvm_cycle_falls(parsed->cycle, piece->last_cycle)) ||
           (born_ns && piece->birth_ns && llabs(born_ns - piece->birth_ns) > JVM_CLOCK_STEP_NS) ||
           (jvm_line_is_pause(parsed) && piece->has_pauses &&
            time_ns < piece->last_ns - JVM_DISORDER_NS) ||
           time_ns < piece->seen.end_ns - LINE_DISORDER_NS;
}

// How much later than the piece's last safepoint this one says that the one before it was; or NONE.
static int64_t link_error_ns(const struct jvm_piece *piece, const struct jvm_line *parsed,
                             int64_t time_ns)
{
    return parsed->since_ns && piece->safepoint_ns != NONE
               ? time_ns - parsed->since_ns - piece->safepoint_ns
               : NONE;
}

// Once the usual step is known it grows by degrees, so that one missing file does not hide the
// next.
static bool is_long_step(struct stretch *stretch, int64_t step_ns)
{
    enum { STEPS_TO_LEARN = 4 };
    int64_t usual_ns = MAX(stretch->step_ns, NS_PER_MS);
    bool is_long = stretch->steps++ >= STEPS_TO_LEARN && step_ns / 2 > usual_ns;
    stretch->step_ns = is_long ? 2 * usual_ns : MAX(usual_ns, step_ns);
    return is_long;
}

static bool may_be_edge(struct stream *stream, const struct jvm_line *parsed, int64_t time_ns)
{
    const struct jvm_piece *piece = stream->piece;
    if (time_ns != NONE && piece->has_banner && piece->last_cycle == NONE && parsed->cycle > 0)
        return true;
    if (time_ns == NONE || !piece->has_records)
        return false;
    bool is_long = is_long_step(&stream->stretch, time_ns - piece->seen.end_ns);
    if (time_ns < piece->last_ns - JVM_DISORDER_NS)
        return true;
    // The surest sign that the line has.
    if (parsed->cycle > stream->stretch.last_cycle && stream->stretch.last_cycle != NONE)
        return parsed->cycle - 1 > stream->stretch.last_cycle;
    if (piece->link_trust > 0 && parsed->since_ns)
        return link_error_ns(piece, parsed, time_ns) > JVM_LINK_FAILS_NS;
    return is_long;
}

static void begin_piece(struct cutter *cutter, struct stream *stream, const struct line *line,
                        struct jvm_piece *neighbour)
{
    if (cutter->pieces->len >= PIECE_LIMIT)
        job_fail(
            cutter->job,
            "its lines are out of order in over %d places, which is the limit; sort them by time",
            PIECE_LIMIT);
    stream->piece = g_new(struct jvm_piece, 1);
    *stream->piece = (struct jvm_piece){
        .number = cutter->pieces->len,
        .file_number = cutter->job->file_number,
        .file_name = cutter->job->name,
        .first_line = {.number = line->number, .prefix = line->prefix},
        .neighbour = neighbour,
        .begin = jvm_spool_end(cutter->spool),
        .has_banner = stream->has_header && !stream->opened.is_there,
        .seen = NOTHING_SEEN,
        .first_cycle = NONE,
        .last_cycle = NONE,
        .safepoint_ns = NONE,
        .earlier_safepoint_ns = NONE,
        .link_trust = neighbour ? neighbour->link_trust : 0,
        .opened = stream->opened,
        .rotated_files = stream->rotated_files,
    };
    stream->has_header = stream->opened.is_there = false;
    g_ptr_array_add(cutter->pieces, stream->piece);
}

// Begins a piece for a line that has an event, if it needs one.
static void cut(struct cutter *cutter, struct stream *stream, const struct line *line,
                struct jvm_line *parsed)
{
    struct jvm_piece *piece = stream->piece;
    if (!piece || piece->file_number != cutter->job->file_number || stream->has_header ||
        stream->opened.is_there) {
        begin_piece(cutter, stream, line, NULL);
        stream->stretch = (struct stretch){NONE};
        return;
    }
    int64_t time_ns = time_of(piece, line, parsed);
    if (must_cut(piece, parsed, time_ns)) {
        begin_piece(cutter, stream, line, piece);
        stream->stretch = (struct stretch){NONE};
    } else if (cutter->pieces->len < NEEDLESS_CUT_LIMIT && may_be_edge(stream, parsed, time_ns)) {
        begin_piece(cutter, stream, line, piece);
        stream->piece->clock = piece->clock;
        if (time_ns < piece->last_ns)
            stream->stretch = (struct stretch){NONE};
    }
    if (stream->piece != piece)
        piece->ends_in_pause = false;
}

static void follow_pause(struct jvm_piece *piece, const struct jvm_record *record)
{
    const struct jvm_line *parsed = &record->line;
    if (piece->has_pauses)
        piece->quiet_ns = MAX(piece->quiet_ns, record->time_ns - piece->last_ns);
    else
        piece->first = jvm_mark_of(record);
    piece->has_pauses = true;
    if (piece->first_cycle == NONE && begins_cycle(parsed))
        piece->first_cycle = parsed->cycle;
    if (parsed->event != JVM_SAFEPOINT)
        return;
    int64_t error_ns = link_error_ns(piece, parsed, record->time_ns);
    if (error_ns != NONE)
        piece->link_trust += llabs(error_ns) <= JVM_LINK_HOLDS_NS ? 1 : -1;
    if (piece->safepoint_ns == NONE && parsed->since_ns)
        piece->earlier_safepoint_ns = record->time_ns - parsed->since_ns;
    piece->safepoint_ns = record->time_ns;
}

static void add(struct cutter *cutter, struct stream *stream, struct jvm_record *record)
{
    struct jvm_piece *piece = stream->piece;
    const struct jvm_line *parsed = &record->line;
    bool is_first = !span_has_any(piece->seen);
    span_include_all(&piece->seen, jvm_line_is_pause(parsed)
                                       ? jvm_line_span(parsed, record->time_ns)
                                       : (struct span){record->time_ns, record->time_ns});
    piece->tail_ns = 0;
    piece->birth_ns = birth_ns(&parsed->stamp);
    piece->last_cycle = MAX(piece->last_cycle, parsed->cycle);
    stream->stretch.last_cycle = MAX(stream->stretch.last_cycle, parsed->cycle);
    piece->has_records |= parsed->event >= JVM_CYCLE;
    piece->has_cycles |= parsed->event >= JVM_CYCLE && parsed->event != JVM_SAFEPOINT;
    // Most lines of a collection add nothing to its first.
    if (!is_first && parsed->event == JVM_CYCLE && parsed->cycle == stream->last_cycle)
        return;
    if (is_first)
        piece->first = jvm_mark_of(record);
    if (parsed->event >= JVM_PAUSE || piece->last.event < JVM_PAUSE)
        piece->last = jvm_mark_of(record);
    if (jvm_line_is_pause(parsed))
        follow_pause(piece, record);
    if (jvm_line_is_pause(parsed) || !piece->has_pauses)
        piece->last_ns = record->time_ns;
    stream->last_cycle = parsed->cycle;
    jvm_spool_write(cutter->spool, record);
    piece->end = jvm_spool_end(cutter->spool);
}

// False unless the line only stands above or below the events.
static bool read_margin(struct stream *stream, struct jvm_piece *piece, const struct line *line,
                        struct jvm_line *parsed)
{
    struct jvm_margin margin = {true, parsed->count, parsed->stamp.wall_ns};
    switch (parsed->event) {
    case JVM_OPENED:
        stream->opened = margin;
        return true;
    case JVM_HEADER:
        stream->has_header = true;
        return true;
    case JVM_FILES:
        stream->rotated_files = parsed->count;
        return true;
    case JVM_CLOSED:
        if (piece)
            piece->closed = margin;
        return true;
    case JVM_EXIT:
    case JVM_NOTHING:
        // It may be the program's own, so its time counts only if no event follows.
        if (piece && piece->clock)
            piece->tail_ns = MAX(piece->tail_ns, time_of(piece, line, parsed));
        if (piece)
            piece->has_exit |= parsed->event == JVM_EXIT;
        return true;
    default:
        return false;
    }
}

static void read_event(struct cutter *cutter, struct stream *stream, const struct line *line,
                       struct jvm_record *record)
{
    struct job *job = cutter->job;
    struct jvm_line *parsed = &record->line;
    cut(cutter, stream, line, parsed);
    struct jvm_piece *piece = stream->piece;
    record->piece = piece->number;
    record->line_number = line->number;
    record->time_ns = time_of(piece, line, parsed);
    piece->has_banner |= parsed->event == JVM_BANNER;
    piece->dropped_lines |= parsed->event == JVM_DROPPED;
    piece->has_unreadable |= line->ended && parsed->event == JVM_UNREADABLE;
    if (parsed->event == JVM_UNREADABLE)
        job_unreadable(job, line, "no duration");
    else if (record->time_ns == NONE && parsed->event >= JVM_PAUSE)
        job_unreadable(job, line,
                       "no time; log with the decorator uptime, or -XX:+PrintGCTimeStamps");
    if (record->time_ns == NONE)
        return;
    add(cutter, stream, record);
    job->records += parsed->event >= JVM_PAUSE || (parsed->event >= JVM_BANNER && line->ended);
}

static void read_line(struct cutter *cutter, const struct line *line)
{
    struct job *job = cutter->job;
    struct stream *stream = g_hash_table_lookup(cutter->streams, line->prefix.stream);
    struct jvm_open_pause open = {0};
    if (stream && stream->file_number == job->file_number)
        open = stream->open;
    struct jvm_record record = {0};
    cutter->parse(line->text, &open, &record.line);
    if (!stream && record.line.event == JVM_NOTHING)
        return; // other programs may share the log, and are no runs of a JVM
    if (!stream) {
        stream = g_new0(struct stream, 1);
        g_hash_table_insert(cutter->streams, g_strdup(line->prefix.stream), stream);
    }
    struct jvm_piece *piece =
        stream->piece && stream->piece->file_number == job->file_number ? stream->piece : NULL;
    if (open.abandoned)
        job_unreadable(job, line, "the pause before it never ends");
    if (piece)
        piece->has_unreadable |= line->ended && open.abandoned;
    open.abandoned = false;
    stream->open = open;
    stream->file_number = job->file_number;
    if (record.line.event == JVM_CLOSED)
        job_line_is_whole(job);
    if (!read_margin(stream, piece, line, &record.line))
        read_event(cutter, stream, line, &record);
    if (stream->piece && stream->piece->file_number == job->file_number)
        stream->piece->ends_in_pause = open.depth > 0;
}

GPtrArray *jvm_pieces_read(struct job *job, jvm_parser *parse, struct jvm_spool *spool)
{
    g_autoptr(GHashTable) streams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct cutter cutter = {job, parse, spool, g_ptr_array_new_with_free_func(g_free), streams};
    for (const struct line *line; (line = job_line(job));)
        read_line(&cutter, line);
    return cutter.pieces;
}
