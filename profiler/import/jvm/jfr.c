// A recording of Java Flight Recorder, by way of the JDK's `jfr`; or the XML that this prints.
//
// The file is a row of chunks that each stand alone. Only their headers are read here: for the time
// that they cover, which `jfr` does not print; to tell JVMs apart; and to leave out a cut chunk,
// for which `jfr` would refuse the whole file. Each run's chunks are copied for it to read.
#include "profiler/import/jvm/jfr_events.h"
#include "profiler/import/notes.h"
#include "profiler/import/text/scan.h"

#include <math.h>

#define MAGIC "FLR\0"
// Each chunk begins as the one before ends, by clocks that differ a little.
#define SLACK_NS (100 * NS_PER_MS)
#define CLOCK_STEP_NS (5 * NS_PER_S)

// The offsets of the header's big-endian numbers.
enum {
    SIZE_AT = 8,
    START_AT = 32,
    DURATION_AT = 40,
    TICKS_AT = 48,
    FREQUENCY_AT = 56,
    HEADER_BYTES = 68
};

struct chunk {
    int64_t bytes;
    struct span wall;
    double birth_ns; // of its JVM, whose ticks count from about then
};

struct flight {
    struct job *job;
    struct runs *runs;
    GHashTable *copied; // the starts of the chunks so far
    // These are of the run that is being copied.
    struct converter *converter;
    GArray *chunks;
};

static const struct run_class class = {"jvm"};

static int64_t number_at(const uint8_t *header, size_t offset)
{
    int64_t number;
    memcpy(&number, header + offset, sizeof number);
    return GINT64_FROM_BE(number);
}

static bool peek_chunk(struct bytes *bytes, struct chunk *chunk)
{
    size_t size;
    const uint8_t *header = bytes_peek(bytes, HEADER_BYTES, &size);
    if (size < HEADER_BYTES || memcmp(header, MAGIC, 4) != 0)
        return false;
    int64_t start_ns = number_at(header, START_AT), duration_ns = number_at(header, DURATION_AT);
    int64_t frequency = number_at(header, FREQUENCY_AT);
    chunk->bytes = number_at(header, SIZE_AT);
    if (chunk->bytes <= HEADER_BYTES || chunk->bytes == INT64_MAX || start_ns <= 0 ||
        start_ns >= WALL_LIMIT_NS || duration_ns < 0 || duration_ns >= SCAN_LIMIT_NS ||
        frequency <= 0)
        return false;
    chunk->wall = (struct span){start_ns, start_ns + duration_ns};
    chunk->birth_ns =
        (double)start_ns - (double)number_at(header, TICKS_AT) / (double)frequency * NS_PER_S;
    return true;
}

static void cover(struct run *run, const GArray *chunks)
{
    for (guint i = 0; i < chunks->len; i++) {
        struct span wall = g_array_index(chunks, struct chunk, i).wall;
        int64_t start_ns = job_clock(run->job, (struct instant){wall.start_ns, true});
        if (start_ns == NONE) {
            job_fail(run->job, "its dates are decades apart; import each part by itself");
            return;
        }
        struct span gap = {run->seen.end_ns, start_ns};
        if (i > 0 && span_length(gap) > SLACK_NS) {
            run_gap(run, gap);
            job_note(run->job, &note_jfr_gap, NULL);
        }
        span_include_all(&run->seen, (struct span){start_ns, start_ns + span_length(wall)});
    }
}

static void convert(struct flight *flight)
{
    g_autofree char *types = g_strjoinv(",", (char **)jfr_event_types);
    const char *const arguments[] = {"print", "--xml", "--stack-depth", "1", "--events",
                                     types,   NULL};
    struct job *job = flight->job;
    g_autoptr(Converter) converter = g_steal_pointer(&flight->converter);
    g_autoptr(Bytes) text = flight->chunks->len && !job->failure
                                ? converter_start(converter, arguments, NULL, &job->failure)
                                : NULL;
    if (!text)
        return;
    struct run *run =
        job->run_count ? runs_restart(flight->runs, NULL) : runs_find(flight->runs, NULL);
    cover(run, flight->chunks);
    g_array_set_size(flight->chunks, 0);
    struct jfr_events *events = jfr_events_new(run);
    g_autoptr(Lines) lines = lines_new(text);
    for (const struct line *line; !job->failure && (line = lines_next(lines));)
        jfr_events_read(events, line);
    if (!job->failure && bytes_check(text, &job->failure) && lines_check(lines, &job->failure))
        converter_wait(converter, &job->failure);
    jfr_events_end(events);
}

static bool goes_on(const GArray *chunks, const struct chunk *chunk)
{
    const struct chunk *last = &g_array_index(chunks, struct chunk, chunks->len - 1);
    return chunk->wall.start_ns >= last->wall.end_ns - SLACK_NS &&
           fabs(chunk->birth_ns - last->birth_ns) < CLOCK_STEP_NS &&
           chunk->birth_ns < (double)last->wall.start_ns;
}

// False if the file ends inside it.
static bool skip(struct bytes *bytes, int64_t count)
{
    for (size_t size; count > 0 && bytes_peek(bytes, 1, &size) && size > 0;
         count -= (int64_t)size) {
        size = MIN(size, (uint64_t)count);
        bytes_skip(bytes, size);
    }
    return count == 0;
}

// False if it is not whole.
static bool add_chunk(struct flight *flight, const struct chunk *chunk)
{
    struct job *job = flight->job;
    // Two dumps of one recording share their older chunks.
    if (g_hash_table_contains(flight->copied, &chunk->wall.start_ns))
        return skip(job->bytes, chunk->bytes);
    if (flight->chunks->len && !goes_on(flight->chunks, chunk))
        convert(flight);
    if (!flight->converter && !job->failure)
        flight->converter =
            converter_new("jfr",
                          "it is a recording of Java Flight Recorder (JFR), and 'jfr', which reads "
                          "that, is not installed; put a JDK's bin in PATH, or run 'jfr print "
                          "--xml FILE' elsewhere and import what that prints",
                          &job->failure);
    if (job->failure || converter_copy(flight->converter, ".jfr", job->bytes, chunk->bytes,
                                       &job->failure) != chunk->bytes)
        return false;
    g_hash_table_add(flight->copied, g_memdup2(&chunk->wall.start_ns, sizeof(int64_t)));
    g_array_append_val(flight->chunks, *chunk);
    return true;
}

static void read_file(struct flight *flight)
{
    struct job *job = flight->job;
    int64_t whole = 0;
    size_t left = 1;
    for (struct chunk chunk; left && peek_chunk(job->bytes, &chunk) && add_chunk(flight, &chunk);
         whole++)
        bytes_peek(job->bytes, 1, &left);
    job->records += whole;
    if (left && whole == 0)
        job_fail(job, "it is a recording of Java Flight Recorder (JFR) with no whole chunk that "
                      "'jfr print' could read; copy it again, or dump it with 'jcmd PID JFR.dump'");
    else if (left && !job->failure)
        job_note(job, &note_jfr_cut_short, job->name);
}

static void read_jfr(struct job *job)
{
    g_autoptr(GHashTable) copied = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) chunks = g_array_new(false, false, sizeof(struct chunk));
    struct flight flight = {job, runs_new(job, &class), copied, .chunks = chunks};
    do
        read_file(&flight);
    while (job_next_file(job));
    convert(&flight);
    runs_end(flight.runs);
}

// Each document is a run.
static void read_xml(struct job *job)
{
    struct runs *runs = runs_new(job, &class);
    struct run *run = runs_find(runs, NULL);
    struct jfr_events *events = jfr_events_new(run);
    bool is_whole = false;
    for (const struct line *line; (line = job_line(job));) {
        if (strstr(line->text, "<recording") && span_has_any(run->seen)) {
            jfr_events_end(events);
            run = runs_restart(runs, NULL);
            events = jfr_events_new(run);
        }
        if (strchr(line->text, '<'))
            is_whole = strstr(line->text, "</recording>") != NULL;
        job_line_is_whole(job); // or else the lack of that tag shows
        jfr_events_read(events, line);
    }
    if (!is_whole && job->records && !job->failure)
        job_note(job, &note_jfr_cut_short, job->name);
    jfr_events_end(events);
    runs_end(runs);
}

static bool claims(const char *text)
{
    return strstr(text, "<event type=\"jdk.") != NULL;
}

const struct format jfr_format = {"jfr", .read = read_jfr, .magic = MAGIC, .magic_bytes = 4};
const struct format jfr_xml_format = {"jfr", claims, read_xml};
