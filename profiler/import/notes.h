// The notes that importers write. schema/note.h says how their words are made.
#pragma once

#include "schema/note.h"

static const struct note_type note_eventlog_cut_short = {
    "eventlog.cut-short", NOTE_WARNING,
    "The eventlog is cut short after byte {byte}. What is whole before that was read."};
static const struct note_type note_eventlog_damaged = {
    "eventlog.damaged", NOTE_WARNING,
    "The eventlog is damaged near byte {byte}. What is whole before that was read."};
static const struct note_type note_eventlog_no_collections = {
    "eventlog.no-collections", NOTE_WARNING,
    "The eventlog tells of no collection, which does not show that there was none. Log with +RTS "
    "-l, or -l-ag for the collector alone."};
static const struct note_type note_eventlog_trailing = {
    "eventlog.trailing", NOTE_WARNING,
    "What follows the eventlog's end, at byte {byte}, was left out."};

static const struct note_type note_gctrace_missing_cycles = {
    "gctrace.missing-cycles", NOTE_WARNING,
    "By their numbers, {cycles} of the cycles are missing. The time around them is left out of the "
    "curves."};
static const struct note_type note_gctrace_no_assists = {
    "gctrace.no-assists", NOTE_WARNING,
    "A gctrace places only the collector's pauses in time. Assists and sweeps are not in these "
    "curves, and often cost more: record the program to see them."};

static const struct note_type note_input_cut_short = {
    "input.cut-short", NOTE_WARNING,
    "{subject} may be cut short: it ends inside line {line}. What is whole was read."};
static const struct note_type note_input_cut_short_gzip = {
    "input.cut-short.gzip", NOTE_WARNING,
    "{subject} is cut short inside its gzip data. What is whole was read."};
static const struct note_type note_input_no_processors = {
    "input.no-processors", NOTE_LIMIT,
    "What share of the processors the threads' stalls took is unknown; 'import --processors' says "
    "how many there were."};
static const struct note_type note_input_nothing_read = {
    "input.nothing-read", NOTE_WARNING, "{subject} holds no record, and was left out."};
static const struct note_type note_input_runs = {
    "input.runs", NOTE_WARNING,
    "The file holds {runs} runs. They were split, and each is a process with a timeline of its "
    "own; --pid chooses one."};
static const struct note_type note_input_runs_backwards = {
    "input.runs.backwards", NOTE_WARNING,
    "The file holds {runs} runs (the second from line {line}). They were split, and each is a "
    "process with a timeline of its own; --pid chooses one. If it is one run with its newest line "
    "first, pipe it through tac."};
static const struct note_type note_input_runs_from_line = {
    "input.runs.from-line", NOTE_WARNING,
    "The file holds {runs} runs (the second from line {line}). They were split, and each is a "
    "process with a timeline of its own; --pid chooses one."};
static const struct note_type note_input_unreadable_lines = {
    "input.unreadable-lines", NOTE_WARNING,
    "{lines} {lines|line|lines} could not be read, and {lines|was|were} left out: {quotes}",
    .shared_words = "{lines} {lines|line|lines} could not be read, and {lines|was|were} left out."};

static const struct note_type note_input_utf16 = {
    "input.letters-lost", NOTE_WARNING,
    "The file is UTF-16, and its letters beyond ASCII were not read rightly. Pipe it through "
    "'iconv -f UTF-16 -t UTF-8'."};

static const struct note_type note_jfr_cut_short = {
    "jfr.cut-short", NOTE_WARNING,
    "{subject} is cut short or damaged. What is whole before that was read."};
static const struct note_type note_jfr_gap = {
    "jfr.gap", NOTE_WARNING,
    "Chunks of the recording are missing. Their time is left out of the curves."};
static const struct note_type note_jfr_no_pauses = {
    "jfr.no-pauses", NOTE_WARNING,
    "The recording tells of no pause, which does not show that there was none. Enable the event "
    "jdk.GCPhasePause."};
static const struct note_type note_jfr_pauses_only = {
    "jfr.pauses-only", NOTE_LIMIT,
    "Only pauses and allocation stalls were read. JFR leaves out safepoints that are under its "
    "threshold, 10 ms by default; -Xlog:gc*,safepoint logs them all."};

static const struct note_type note_jvm_log_cut_short = {
    "jvm-log.cut-short", NOTE_WARNING, "The log is cut short inside a pause, which was left out."};
static const struct note_type note_jvm_log_doubtful_runs = {
    "jvm-log.doubtful-runs", NOTE_WARNING,
    "The runs may be parts of one, from files that overlap or were joined out of order. If so, "
    "each run lacks some pauses: give each file as an argument, and no copy of one."};
static const struct note_type note_jvm_log_dropped_lines = {
    "jvm-log.dropped-lines", NOTE_WARNING,
    "The JVM dropped lines of this log, so pauses may be missing. Raise -XX:AsyncLogBufferSize."};
static const struct note_type note_jvm_log_gaps = {
    "jvm-log.gaps", NOTE_WARNING,
    "The log has {gaps} {gaps|gap|gaps}, of {gap_s} s in all, as where a rotated file is missing. "
    "That time is left out of the curves. If the parts are from different JVMs, import each by "
    "itself."};
static const struct note_type note_jvm_log_missing_cycles = {
    "jvm-log.missing-cycles", NOTE_WARNING,
    "By their numbers, {cycles} collections are missing, the first before line {line} of "
    "{subject}. Their pauses are not counted, so the curves may be too high."};
static const struct note_type note_jvm_log_no_pauses = {
    "jvm-log.no-pauses", NOTE_WARNING,
    "The log tells of no pause, which does not show that there was none. Log with "
    "-Xlog:gc*,safepoint."};
static const struct note_type note_jvm_log_no_safepoints = {
    "jvm-log.no-safepoints", NOTE_LIMIT,
    "The log has no safepoints, so the time to stop threads, and pauses that are not the "
    "collector's, are not in it. Log with -Xlog:gc*,safepoint."};
static const struct note_type note_jvm_log_rounded = {
    "jvm-log.rounded", NOTE_LIMIT,
    "The log rounds times to 1 ms. A window that holds more than one pause may be off by up to "
    "{error_ms:.2g} ms, which is {error_points:.2g} points of MMU at 10 ms. With -Xlog, the "
    "decorator uptimenanos avoids that."};

static const struct note_type note_openj9_collector_only = {
    "verbose-gc.collector-only", NOTE_LIMIT,
    "OpenJ9 logs only the collector's pauses. Those for thread dumps and the like are not in it."};
static const struct note_type note_openj9_metronome = {
    "verbose-gc.metronome", NOTE_WARNING,
    "The Metronome collector only sums up its short pauses, so they are missing here."};
static const struct note_type note_openj9_no_pauses = {
    "verbose-gc.no-pauses", NOTE_WARNING,
    "The log tells of no pause, which does not show that there was none."};

static const struct note_type note_perf_script_estimated = {
    "perf-script.estimated", NOTE_INFO,
    "Times on a CPU are estimates, by the spacing of the samples. 'perf script -F +period,+event' "
    "prints what each stands for."};
static const struct note_type note_perf_script_estimated_cycles = {
    "perf-script.estimated.cycles", NOTE_INFO,
    "Times on a CPU are estimates: {subject} counts at {ghz:.2f} GHz, {basis}."};
static const struct note_type note_perf_script_lost = {
    "perf-script.lost", NOTE_WARNING,
    "perf lost {records} records as it recorded, so totals are too low."};
static const struct note_type note_perf_script_no_pids = {
    "perf-script.no-pids", NOTE_INFO,
    "Threads with no pid were taken for one process. 'perf script -F +pid' prints it."};
static const struct note_type note_perf_script_no_returns = {
    "perf-script.no-returns", NOTE_WARNING,
    "Threads are seen to leave a CPU and not to return, so their time off it is unknown. Record "
    "with -a, or with --switch-events and print with --show-switch-events."};

static const struct note_type note_table_decimal_mark = {
    "table.decimal-mark", NOTE_WARNING,
    "Line {line}: the point in {cell} was read as a decimal mark. If it parts thousands, remove "
    "it."};
static const struct note_type note_table_doubtful_zone = {
    "table.doubtful-zone", NOTE_WARNING,
    "The zone {subject} may be {meanings}, and was read as UTC. Lengths of time are right, but not "
    "times of day. Set TZ to the zone that is meant."};
static const struct note_type note_table_duration_as_series = {
    "table.duration-as-series", NOTE_LIMIT,
    "The column 'duration' was read as a series. If each row is a pause, name its time 'start' or "
    "'end', in the header or with 'import --columns'."};
static const struct note_type note_table_next_hour = {
    "table.next-hour", NOTE_WARNING,
    "The minutes start over at line {line}, which was taken for the next hour. If it is not, write "
    "the times with their hours."};
static const struct note_type note_table_no_dates = {
    "table.no-dates", NOTE_WARNING,
    "{subject} has no dates, so its times were counted from the recording's start."};
static const struct note_type note_table_no_line_end = {
    "table.no-line-end", NOTE_INFO,
    "Line {line} has no line end. If the file was cut short, its last value is too."};
static const struct note_type note_table_no_numbers = {
    "table.no-numbers", NOTE_INFO, "The column '{subject}' has no numbers, and was left out."};
static const struct note_type note_table_no_numbers_needed = {
    "table.no-numbers.needed", NOTE_WARNING,
    "The column '{subject}' has no numbers, and was left out."};
static const struct note_type note_table_no_span = {
    "table.no-span", NOTE_LIMIT,
    "The run is taken to last from the first interval to the last; 'import --span' gives its true "
    "length."};
static const struct note_type note_table_not_numbers = {
    "table.not-numbers", NOTE_WARNING,
    "Before line {line}, {cells} cells of '{subject}' are not numbers, and were left out."};
static const struct note_type note_table_read_as_seconds = {
    "table.read-as-seconds", NOTE_WARNING,
    "Line {line}: {cell} was read as seconds. If it is a spreadsheet's date, name the column "
    "{subject}_days, in the header or with 'import --columns'; if not, {subject}_s."};
static const struct note_type note_table_time_turns_back = {
    "table.time-turns-back", NOTE_WARNING,
    "Time turns back at line {line}, and the rows were sorted. If the table holds several runs, "
    "import each by itself."};
static const struct note_type note_table_unknown_kind = {
    "table.unknown-kind", NOTE_WARNING,
    "Line {line} has the kind '{cell}'. It was taken for a pause of the whole program, like any "
    "other that is not one of {kinds}."};

static const struct note_type note_v8_trace_gc_isolates = {
    "trace-gc.isolates", NOTE_WARNING,
    "A pid has several isolates, as with workers. Each has a clock of its own, and its pauses stop "
    "no other, so each is a run. The first to collect has the pid."};
static const struct note_type note_v8_trace_gc_no_steps = {
    "trace-gc.no-steps", NOTE_LIMIT,
    "The trace places only whole collections in time, to 1 ms. The steps of incremental marking "
    "are not in these curves: record the program to see them."};
