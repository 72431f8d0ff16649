// What GODEBUG=gctrace=1 prints for each cycle:
//   gc 7 @1.204s 3%: 0.021+4.1+0.034 ms clock, 0.17+1.2/7.9/3.3+0.27 ms cpu, ... MB goal, 8 P
// The time is the cycle's start. Of the clock's phases, the first and the last stop the world.
// The log cuts the start to 1 ms, and each phase to two digits or to whole milliseconds, so a pause
// may read up to 10% short. Where cycles are missing by their numbers, that time is not covered.
#include "profiler/import/notes.h"
#include "profiler/import/runs.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

struct cycle {
    int64_t number, start_ns;
    int64_t first_ns, concurrent_ns, last_ns;
    int64_t processors; // NONE if the line lacks it
};

struct history {
    struct cycle last;
    int64_t last_end_ns;
    int64_t missing; // cycles
};

// Where "gc 7 @" begins, after any other output on the line; NULL if nowhere.
static const char *find_cycle(const char *text)
{
    for (const char *mark = text; (mark = strstr(mark, " @")); mark++) {
        const char *start = mark;
        while (start > text && g_ascii_isdigit(start[-1]))
            start--;
        if (start < mark && start - text >= 3 && memcmp(start - 3, "gc ", 3) == 0)
            return start - 3;
    }
    return NULL;
}

// Go 1.5 has five phases, and later versions three.
static bool scan_phases(const char **at, struct cycle *cycle)
{
    int count = 0;
    do {
        cycle->concurrent_ns += count > 1 ? cycle->last_ns : 0;
        if (!scan_decimal(at, NS_PER_MS, count++ ? &cycle->last_ns : &cycle->first_ns))
            return false;
    } while (count < 5 && scan_text(at, "+"));
    return (count == 3 || count == 5) && scan_text(at, " ms clock");
}

static bool parse_cycle(const char *at, struct cycle *cycle)
{
    *cycle = (struct cycle){.processors = NONE};
    if (!scan_text(&at, "gc ") || !scan_integer(&at, &cycle->number) || !scan_text(&at, " @") ||
        !scan_decimal(&at, NS_PER_S, &cycle->start_ns) || !scan_text(&at, "s ") ||
        !scan_integer(&at, &(int64_t){0}) || !scan_text(&at, "%") ||
        (scan_text(&at, " (") && !scan_past(&at, ")")) || !scan_text(&at, ": ") ||
        !scan_phases(&at, cycle))
        return false;
    for (int64_t count; scan_past(&at, ", ");)
        if (scan_integer(&at, &count) && scan_text(&at, " P"))
            cycle->processors = count;
    return cycle->first_ns + cycle->concurrent_ns + cycle->last_ns < SCAN_LIMIT_NS;
}

static void add_cycle(struct run *run, struct cycle cycle)
{
    struct history *history = run->state;
    // Times are cut to a millisecond, so a short cycle may seem to begin before the last one ended.
    int64_t start_ns =
        MAX(cycle.start_ns, MIN(history->last_end_ns, cycle.start_ns + SCAN_LIMIT_NS));
    if (cycle.number == 1)
        span_include(&run->seen, 0);
    if (run->sources && cycle.number - 1 > history->last.number) {
        history->missing += cycle.number - 1 - history->last.number;
        run_gap(run, (struct span){history->last_end_ns, start_ns});
    }
    if (cycle.processors != NONE && cycle.processors != history->last.processors)
        run_processors(run, PROCESSORS_RUNTIME, start_ns, cycle.processors);

    int64_t marked_ns = start_ns + cycle.first_ns + cycle.concurrent_ns;
    history->last = cycle;
    history->last_end_ns = marked_ns + cycle.last_ns;
    run_pause(run, (struct span){start_ns, start_ns + cycle.first_ns}, NONE, 0,
              "GC sweep termination");
    run_pause(run, (struct span){marked_ns, history->last_end_ns}, NONE, 0, "GC mark termination");
}

static void end_run(struct run *run)
{
    const struct history *history = run->state;
    if (history->missing)
        writer_add_note(run->job->writer, &note_gctrace_missing_cycles, run->process_id, NONE, NULL,
                        NOTE_NUMBER("cycles", history->missing));
}

static void read_line(struct runs *runs, struct job *job, const struct line *line)
{
    const char *start = find_cycle(line->text);
    struct cycle cycle;
    if (!start)
        return;
    if (!parse_cycle(start, &cycle)) {
        job_unreadable(job, line, "no time and phases; was other output mixed into it?");
        return;
    }
    struct run *run = runs_find(runs, line);
    const struct cycle *last = &((struct history *)run->state)->last;
    if (run->sources && memcmp(&cycle, last, sizeof cycle) == 0)
        return; // a logger passed the line on twice
    if (run->sources && (cycle.number <= last->number || cycle.start_ns < last->start_ns))
        run = runs_restart(runs, line);
    add_cycle(run, cycle);
    job->records++;
    job->cut = cycle.processors == NONE; // a whole line ends with them
}

static void read_gctrace(struct job *job)
{
    static const struct run_class class = {"go", sizeof(struct history), end_run};
    struct runs *runs = runs_new(job, &class);
    for (const struct line *line; (line = job_line(job));)
        read_line(runs, job, line);
    runs_end(runs);
    if (job->records)
        job_note(job, &note_gctrace_no_assists, NULL);
}

static bool claims(const char *text)
{
    return find_cycle(text) && strstr(text, "%");
}

const struct format gctrace_format = {"gctrace", claims, read_gctrace};
