// A runtime's own knowledge of its frames, read from the memory of one process. That memory is
// untrusted, and changes while it is read: a reader bounds every walk, and leaves a frame as it is
// rather than guess its name.
#pragma once

#include "profiler/stacks/stacks.h"

// A function that a runtime knows by name. Its strings are freed by source_function_clear.
struct source_function {
    const char *module; // a literal: "[python]"
    char *name;
    char *raw_name, *file; // either may be NULL
    // The rest is for stacks.c, and 0 at first.
    unsigned epoch;
    uint32_t module_id, symbol_id, file_id;
};

static inline void source_function_clear(struct source_function *function)
{
    g_free(function->name);
    g_free(function->raw_name);
    g_free(function->file);
}

struct source_frame {
    struct source_function *function; // valid until the reader's next call; NULL for `native`
    int line;                         // 0 if unknown
    const struct trace_frame *native;
};

// One stack, as it is put in the runtime's terms.
struct translation {
    const struct capture *capture;
    const struct trace_frame *frames; // those of user mode, leaf first
    size_t count;
    enum stack_mark mark; // the reader may change it
    GArray *result;       // struct source_frame, leaf first
    unsigned torn;        // frames whose description changed before it could be read
};

static inline void translation_keep(struct translation *translation, size_t index)
{
    g_array_append_vals(translation->result,
                        &(struct source_frame){.native = &translation->frames[index]}, 1);
}

static inline void translation_add(struct translation *translation,
                                   struct source_function *function, int line)
{
    g_array_append_vals(translation->result, &(struct source_frame){function, line}, 1);
}

// Where a frame stands. `fp` is 0 if unknown.
struct frame_state {
    uint64_t pc, sp, fp;
    bool is_return;
};

enum reader_step {
    READER_DECLINES, // it is left by its frame pointer, like any generated code
    READER_STEPPED,  // the state is now the caller's
    READER_NEEDS_FP,
    READER_FAILED,
};

struct frame_reader {
    const char *const *symbols; // patterns for those of the runtime's binary that it needs
    // `symbols` (struct binary_symbol) are at their addresses in the process, and outlive the
    // reader. The runtime need not have started.
    void *(*open)(pid_t pid, const GArray *symbols);
    // Steps out of a frame that has no call frame information. May be NULL.
    enum reader_step (*step)(void *self, const struct capture *capture, struct frame_state *frame);
    // Gives each of the frames to translation_keep, or what it stands for to translation_add.
    void (*translate)(void *self, struct translation *translation);
    // Why it can name nothing, as the end of a sentence; NULL if it can, or has not had to.
    const char *(*obstacle)(const void *self);
    void (*free)(void *self);
    bool needs_map;    // it leaves code that is compiled as the program runs to the perf map
    bool has_builtins; // the binary's code with no call frame information does as generated code
                       // does
};

// The last of a reader's symbols that matches `pattern`; all zero if none does.
static inline struct binary_symbol reader_symbol(const GArray *symbols, const char *pattern)
{
    for (guint i = symbols->len; i-- > 0;)
        if (g_pattern_match_simple(pattern, g_array_index(symbols, struct binary_symbol, i).name))
            return g_array_index(symbols, struct binary_symbol, i);
    return (struct binary_symbol){0};
}

#define READER_UNREADABLE "its memory cannot be read, which takes the right to trace it"

// Has `reader`, unless it is NULL, work on each later stack of the space.
void space_set_reader(struct space *space, const struct frame_reader *reader, void *self);
// How many frames its readers have found torn.
uint64_t space_torn_frames(const struct space *space);
