// Interns the frames of binaries and of the kernel, and writes their names. A function's own name
// is written at once. What is slow to find (lines, inlined calls, the kernel's names, downloads) is
// found on other threads, and written by a later flush.
#pragma once

#include "profiler/stacks/code.h"
#include "schema/dictionary.h"
#include "schema/note.h"

struct names;

struct frame_text {
    const char *name;
    const char *raw_name, *file; // either may be NULL
    int line;                    // 0 if unknown
};

struct names *names_new(struct writer *writer, struct dictionary *dictionary);
void names_free(struct names *names);

// Notes that names are missing. `process_id` may be 0, and the rest NULL. Files and processes can
// come and go without end, so each is noted once, and only so many are: other notes must keep their
// room.
void names_warn(struct names *names, const struct note_type *type, uint32_t process_id,
                const char *subject, const char *reason);

// The frame at `address` of any code but a JIT's. With no `code`, the one frame for all addresses
// at which nothing is known to be mapped.
uint32_t names_frame(struct names *names, struct code *code, uint64_t address);
// A frame that is known by its name alone, since its address may later be another function's.
uint32_t names_passing_frame(struct names *names, struct code *code, const char *name);

// Writes one name of a frame, in place of any that it had at that depth.
void names_write(struct names *names, uint32_t frame_id, uint32_t module_id,
                 const struct frame_text *text, int depth);

// Writes what the other threads have found. With `last` it waits for them, for some seconds.
void names_flush(struct names *names, bool last);
// Drops every id from the dictionary. Names that are not found by then are never written.
void names_forget(struct names *names);
