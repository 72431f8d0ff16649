// Turns registers and a copy of a stack into a stack id, and writes the frames and their names.
// Nothing here fails: what cannot be read costs names or callers, and becomes a note.
#pragma once

#include "profiler/arch/arch.h"
#include "profiler/stacks/elf/binary.h"
#include "schema/dictionary.h"

#include <sys/types.h>

enum call_graph { CALL_GRAPH_AUTO, CALL_GRAPH_FP, CALL_GRAPH_DWARF, CALL_GRAPH_NONE };

struct stacks; // what all processes share: binaries, unwind rules, the kernel's names
struct space;  // one process's address space

// Executable memory, as the kernel reports it.
struct mapping {
    uint64_t start, end, file_offset;
    dev_t device;
    uint64_t inode;   // 0 for anonymous memory
    const char *path; // in the process's own mount namespace; or "[vdso]", "//anon" and the like
    int64_t time_ns;  // when it was mapped, so that a file written later is refused; 0 if unknown
    // These are filled in by space_map.
    struct binary *binary; // NULL if it is no ELF file, or cannot be read
    uint64_t bias;         // an address in the process, less the same address in the binary
    bool is_moved;         // it is other memory, to which the process has copied the binary's code
};

// A thread's state at one instant. Everything is borrowed.
struct capture {
    pid_t tid;
    int64_t time_ns;
    uint64_t ip;                // where it was, in the kernel or not
    bool in_kernel;             // whether `ip` is
    bool at_entry;              // a probe on a function's first instruction took it
    struct registers registers; // only the pc, sp and arguments are known for a sleeping thread
    const uint8_t *stack;       // the user stack from the stack pointer up; NULL if not copied
    size_t stack_bytes;
    const uint64_t *chain; // the kernel's own walk, with its PERF_CONTEXT markers; NULL if none
    size_t chain_length;
    // The interpreter's own frames, as profiler/bpf/python.h reads them; NULL if it has none.
    const uint8_t *interpreted;
    size_t interpreted_bytes;
};

// A word of the copy of its stack. False if that does not hold it.
static inline bool capture_word(const struct capture *capture, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - capture->registers.value[arch.sp];
    if (!capture->stack || offset >= capture->stack_bytes ||
        capture->stack_bytes - offset < sizeof *word)
        return false;
    memcpy(word, capture->stack + offset, sizeof *word);
    return true;
}

struct trace_frame {
    uint64_t pc; // absolute; for a caller, the return address
    uint32_t frame_id;
    bool is_return;                // false for the leaf, and for a frame that a signal interrupted
    const struct mapping *mapping; // NULL for the kernel, or if nothing is known to be mapped there
    uint64_t sp, fp;               // 0 if unknown
};

struct trace {
    uint32_t stack_id; // 0 if there is no frame at all
    enum stack_mark mark;
    const struct trace_frame *frames; // leaf first, and as the machine has them: see reader.h
    size_t count, first_user;         // frames before `first_user` are the kernel's
    uint64_t entry_sp; // the outermost frame's stack pointer, if the copy led there; else 0
};

struct stacks *stacks_new(struct writer *writer, struct dictionary *dictionary,
                          enum call_graph call_graph);
// Free every space first.
void stacks_free(struct stacks *stacks);

// Unwinds and interns. The result is valid until the next call on `stacks` or a space.
const struct trace *stacks_trace(struct stacks *stacks, struct space *space,
                                 const struct capture *capture);

// The stack of the last trace from its frame `first` on, for a space that has no reader. That frame
// stands for its whole function, without what was inlined at its call.
uint32_t stacks_callers(struct stacks *stacks, struct space *space, size_t first);

// Writes the names that have become known, as from perf maps. Call it before each commit, and with
// `last` before the final one.
void stacks_flush(struct stacks *stacks, bool last);

// Names code that the kernel has made as it runs, for later stacks. A NULL `name` says that the
// code has gone.
void stacks_name_kernel_code(struct stacks *stacks, uint64_t start, uint64_t size,
                             const char *name);

// Drops every id from the dictionary, just before dictionary_forget, and what no space uses.
void stacks_forget(struct stacks *stacks);

// An empty space, as after exec.
struct space *space_new(struct stacks *stacks, pid_t pid, uint32_t process_id);
// A copy, as after fork.
struct space *space_fork(const struct space *parent, pid_t pid, uint32_t process_id);
// The process is gone, or has exec'd: its perf map is read one last time.
void space_free(struct space *space);

// Adds a mapping in place of whatever it overlaps, and opens its file. The result is valid until
// the space next changes.
const struct mapping *space_map(struct space *space, const struct mapping *mapping);
// Adds what /proc says is mapped now, and calls `added`, which may be NULL, for each mapping.
void space_read_maps(struct space *space, void (*added)(const struct mapping *, void *),
                     void *data);
// The mapping that holds `address`, or NULL. O(log n).
const struct mapping *space_find(const struct space *space, uint64_t address);
// Every mapping, by address: NULL past the last.
const struct mapping *space_mapping(const struct space *space, size_t index);

// For a reader of the runtime's own tables of JIT code. The addresses (uint64_t) in stacks that
// have come to lack a name since the last call. NULL if there are none, or the process has a perf
// map.
GArray *space_take_unnamed(struct space *space);
// Names JIT code as a further line of its perf map would. With a NULL `name` the code has gone:
// frames so far keep its name, and later ones do not get it.
void space_add_name(struct space *space, uint64_t start, uint32_t size, const char *name);

// Has `review`, unless NULL, called before each stack with its time, to take back such names first.
void space_review_names(struct space *space, void (*review)(void *data, int64_t time_ns),
                        void *data);

// Has `tidy` rewrite each name from this process's perf map in place, as to merge a JIT's tiers.
void space_tidy_names(struct space *space, void (*tidy)(GString *name, const void *data),
                      const void *data);
