// Figures and stacks as people read them, for findings and for every renderer.
#pragma once

#include "schema/recording.h"

// Returned by value, so that `words_duration(ns).text` can stand among printf's arguments.
struct words {
    char text[32];
};

// Three significant digits: "850 ns", "62.2 ms", "1.50 s", "12.0 min".
struct words words_duration(int64_t duration_ns);
// With no padding, as an option would spell it: "500us", "1.5s".
struct words words_window(int64_t window_ns);
// Seconds since `origin_ns`, the recording's start, as --from counts them: "12.41 s".
struct words words_instant(int64_t time_ns, int64_t origin_ns);
// "31%", "0.4%", "99.7%": neither 0% nor 100% unless it is so.
struct words words_percent(double share);
// "" for one, else "s".
const char *words_plural(int64_t count);

// "poll < PQexec < Database.Session.run": the program's innermost few functions, after the
// one that they called in a library or the runtime. Free it with g_free.
char *words_stack(const struct recording *recording, uint32_t stack_id);
