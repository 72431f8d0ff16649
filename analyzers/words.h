// Figures and stacks as people read them, for findings and for every renderer.
#pragma once

#include "schema/recording.h"

// Returned by value, so that `words_duration(ns).text` can stand among printf's arguments.
struct words {
    char text[40];
};

enum measure_unit {
    UNIT_CPUS,
    UNIT_SHARE,
    UNIT_PER_S,
    UNIT_BYTES_PER_S,
    UNIT_NS,
    UNIT_NUMBER,
    UNIT_COUNT
};

// How figures up to some size are written. The page writes its own by the same rows.
struct words_scale {
    double below;       // the first row whose limit is above a figure's size is its own
    double per;         // the figure is divided by this; 0 if the suffix alone stands for it
    int decimals;       // to which it is rounded
    const char *suffix; // " ms"
    bool whole;         // a whole number has no decimals
};
// For each unit. The last row's limit is infinite.
extern const struct words_scale *const words_scales[UNIT_COUNT];

// How a recording's instants are told.
struct words_clock {
    int64_t origin_ns; // its start
    int64_t wall_ns;   // the same since the Unix epoch; NONE if unknown
    bool dated;        // a time of day could mean two of its instants
};

// `length_ns` is that of the whole recording.
struct words_clock words_clock(int64_t origin_ns, int64_t wall_ns, int64_t length_ns);
struct words_clock words_clock_of(const struct header *header);

// Three significant digits: "850 ns", "62.2 ms", "1.50 s", "12.0 min".
struct words words_duration(int64_t duration_ns);
// With no padding, as an option would spell it: "500us", "1.5s".
struct words words_window(int64_t window_ns);
// As --from, --to and --at take it: the local time of day, "14:03:07.250", or if the clock is
// dated "2026-03-29T14:03:07.250+02:00". With no wall time, seconds since the start: "12.41 s".
struct words words_instant(struct words_clock clock, int64_t time_ns);
// The same with 0 to 6 decimals. A time of day is rounded down.
struct words words_time(struct words_clock clock, int64_t time_ns, int decimals);
// The instant in the local zone. The clock has a wall time.
GDateTime *words_local_time(struct words_clock clock, int64_t time_ns);
// The time of day at the origin; 0 with no wall time. The ticks of an axis count from that
// midnight.
int64_t words_since_midnight_ns(struct words_clock clock);
// "1.50 CPUs", "31%", "12.0k/s", "8.10 GB/s", "135 ns", "150".
struct words words_measure(enum measure_unit unit, double value);
// "31%", "0.4%", "99.7%": neither 0% nor 100% unless it is so.
struct words words_percent(double share);
// "" for one, else "s".
const char *words_plural(int64_t count);

// Whether a symbol has a name that tells a reader something: not "server+0x40c4c0", nor "[jit]".
bool words_is_named(const struct recording *recording, uint32_t symbol_id);

// A sleep's stack from where it begins to tell why: past the scheduler's frames, and for a futex
// from the call that the program made, such as pthread_mutex_lock. Other stacks stay whole.
uint32_t words_past_plumbing(const struct recording *recording, uint32_t stack_id);
// How many of the stack's names come before that call's own.
guint words_plumbing_count(const struct recording *recording, uint32_t stack_id);

// "poll < PQexec < Database.Session.run": the program's innermost few functions, after the
// one that they called in a library or the runtime. Free it with g_free.
char *words_stack(const struct recording *recording, uint32_t stack_id);
