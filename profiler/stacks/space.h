// The insides of the objects in stacks.h, for the files of this folder.
#pragma once

#include "profiler/stacks/code.h"
#include "profiler/stacks/reader.h"

struct region {
    struct mapping mapping; // first, so that a frame's mapping leads back here
    struct code *code;
    bool is_absent;  // /proc no longer listed it at the last flush
    bool hides_file; // it has just taken the place of a binary's code, and may become a copy of it
    char path[];
};

struct space {
    struct stacks *stacks;
    pid_t pid, task; // `task` is a thread that was alive, for /proc
    uint32_t process_id;
    GPtrArray *regions;         // sorted and disjoint
    size_t prune_at;            // how many regions it may have before they are compared with /proc
    const struct code *program; // only to compare with; NULL until it is mapped
    struct jit *jit;            // NULL until it maps JIT code
    void (*tidy)(GString *name, const void *data);
    const void *tidy_data;
    void (*review)(void *data, int64_t time_ns);
    void *review_data;
    const struct frame_reader *reader; // may be NULL
    void *reader_self;
    bool names_own_code; // it has had a reader that needs no perf map
    uint64_t torn_frames;
    int64_t mended_ns;  // when a hole in one of its stacks was last filled
    float jit_breakage; // the share of its recent stacks through JIT code that broke off there
};

struct stacks {
    struct dictionary *dictionary;
    enum call_graph call_graph;
    GHashTable *spaces; // a set
    struct files *files;
    struct names *names;
    struct unwind_dwarf *dwarf;
    struct code *kernel, *probe;
    struct perf_map *kernel_made; // the code that the kernel has made as it runs
    struct trace trace;
    struct trace_frame *frames;
    uint32_t *frame_ids;
    GArray *translated; // struct source_frame
    unsigned epoch;     // from 1: it rises when the dictionary's ids are dropped
};

static inline struct code *mapping_code(const struct mapping *mapping)
{
    return ((const struct region *)mapping)->code;
}

// The address within its code that stands for `frame`: for a caller, inside the call instruction.
static inline uint64_t frame_address(const struct trace_frame *frame)
{
    return frame->pc - frame->is_return - (frame->mapping ? frame->mapping->bias : 0);
}

// The kernel does not report unmapping. Once many regions have gathered, this drops those that
// /proc does not list in two calls running: between the two, samples taken in them still arrive.
void space_prune(struct space *space);
