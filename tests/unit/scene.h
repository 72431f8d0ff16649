// Recordings drawn as text, a character for each millisecond, for the analyzers' tests.
//
// A thread's characters:
//   a to z  running, with a sample of the stack for that letter at the millisecond's end
//   A to Z  asleep, with a `switch` sample of that letter's stack at the beginning
//   .       asleep, with no stack
//   -       preempted
//   ^       woken, and not yet running
//   space   not alive, before or after all the others
// A pause's: s for its sync phase, p for the rest, and a space outside it.
// A line that begins with a digit is in the short form of scene_expand.
#pragma once

#include "tools/sections.h"

struct scene {
    const char *pauses; // begun by the first thread; NULL for no source of pauses
    // Of process 1, pid 100. Their ids are 1, 2... and their tids 100, 101...
    const char *threads[5];
    const char *sql; // more rows, or changes; may be NULL
    // In place of switches: a row for each wait of at least `threshold_ms`, with its sample, an
    // `asleep` sample for each millisecond of the other sleeps, and totals for every 60 ms.
    bool long_waits;
    int threshold_ms;
};

// The stacks are listed in scene.c. The process has two CPUs. Samples, switches and wake-ups are
// covered, and so are assist, sweep and background work, as sampled.
struct recording *scene_load(const struct scene *scene);
// Only a range of it, as --from and --to would load.
struct recording *scene_load_range(const struct scene *scene, struct span range);

// "3w2x" is "wwwxx", and "2(1w1x)" is "wxwx". Groups do not nest. Free it with g_free.
char *scene_expand(const char *text);

// A letter's stack id, for use in `sql`.
#define SCENE_STACK(letter) "(SELECT id FROM stack_of WHERE letter = '" letter "')"

// For `sql`, with `long_waits`: these change the thread's wait that ends at `ms`.
#define SCENE_WAIT(thread, ms, changes)                                                            \
    "UPDATE long_wait SET " changes " WHERE thread_id = " #thread " AND end_ns = " #ms "000000;"
#define SCENE_WOKEN(thread, ms, by) SCENE_WAIT(thread, ms, "ended_by = 'task', by_thread_id = " #by)

// service_new, sections_leader, then sections_build.
json_t *sections_json(const struct recording *recording, const struct analysis_options *options,
                      const char *only);

// All the sections' JSON, with nothing cut. `options` may be NULL.
json_t *scene_json(const struct scene *scene, const struct analysis_options *options);

// Follows a path such as "pauses/list/0/sync_ns". A step `key=value` picks the first element of an
// array that has such a member. NULL if there is nothing there.
const json_t *scene_at(const json_t *value, const char *path);

// The string at a path; NULL if there is none.
const char *scene_text(const json_t *value, const char *path);

// The integer at a path in whole milliseconds, rounded; 0 if there is none.
int64_t scene_ms(const json_t *value, const char *path);
