// Names one process's JIT code from its perf map. A frame is called [jit] until the map names it.
// When code is replaced, later frames belong to a new module, so that earlier ones keep their
// names.
#pragma once

#include "profiler/stacks/space.h"

struct jit;

struct jit *jit_new(struct space *space);
void jit_free(struct jit *jit);

struct code *jit_code(const struct jit *jit);

// Brings the names up to `time_ns`, the time of the next stack. Cheap enough to call for each.
void jit_advance(struct jit *jit, int64_t time_ns);
// Interns and names a frame.
uint32_t jit_frame(struct jit *jit, uint64_t address);
// Names the frames that the map has come to know. With `last`, reads it to its end, and notes what
// stayed unnamed.
void jit_flush(struct jit *jit, bool last);
// As space_take_unnamed and space_add_name.
GArray *jit_take_unnamed(struct jit *jit);
void jit_add_name(struct jit *jit, uint64_t start, uint32_t size, const char *name);
// Drops every id from the dictionary.
void jit_forget(struct jit *jit);
