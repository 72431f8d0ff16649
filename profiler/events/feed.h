// Where the recorder's events come from: the kernel's perf rings, or a capture of an earlier run. A
// feed is told what to watch in terms that any engine can carry out, and gives back records in time
// order, with word of those that it lost. All its functions are for one thread.
#pragma once

#include "profiler/bpf/python_walk.h"
#include "profiler/bpf/tallies.h"
#include "profiler/bpf/uprobes.h"
#include "profiler/events/record.h"

struct perf_event_attr;
struct pmu_event;

enum hook_type {
    HOOK_TASKS,       // RECORD_FORK, _EXIT, _EXEC, _RENAME and _MAPPING
    HOOK_NAMES,       // the same but for mappings, of the whole machine
    HOOK_SWITCHES,    // RECORD_SWITCH_IN, _SLEEP and _PREEMPT
    HOOK_KERNEL_CODE, // RECORD_KERNEL_CODE
    // The rest give a RECORD_SAMPLE:
    HOOK_CPU_CLOCK,  // for each `period` nanoseconds on a CPU
    HOOK_SWITCH_OUT, // as a thread leaves its CPU
    HOOK_TRACEPOINT, // with the fields of `tracepoint`, which may be a set of uprobes
    HOOK_BREAKPOINT, // before the instruction at `address` runs
    HOOK_COUNTER,    // for each `period` counts of `counter`
    HOOK_PROGRAM,    // for what the BPF programs of `object` emit to `output`
    HOOK_UPROBES,    // at the uprobes of `tracepoint`, in anchored processes, with the words of
                     // `places`
    // No records. The uprobes of `tracepoint` are in the process of `tid` while that thread lives.
    // Set it after their HOOK_UPROBES, of which there is one at most on STREAM_PROBES and one
    // elsewhere.
    HOOK_ANCHOR,
};

// Something to watch for.
struct hook {
    enum hook_type type;
    uint64_t period;
    bool user_only;                  // leave out what a clock or a counter finds in the kernel
    uint64_t tracepoint;             // from tracefs_event_id
    const char *filter;              // on its fields, as the kernel spells it; or NULL
    uint64_t address;                // in the process
    const struct pmu_event *counter; // it outlives the hook
    const GArray *places;            // struct uprobe_place; so does this
    pid_t tid;
    bool inherited; // by all that the thread starts
    // Literals. `object` is NAME of profiler/bpf/NAME.bpf.c, and its programs are attached while
    // any of its outputs is listened to. An output has one listener at a time. `program`, unless it
    // is NULL, is an optional one that must have loaded.
    const char *object, *output, *program;
};

// Borrowed during the call.
struct feed_request {
    const char *name; // for messages and captures
    struct hook hook;
    enum stream stream;
    enum call_graph call_graph; // which chains its samples need
    uint32_t stack_bytes;       // the most to copy of a stack
    const GArray *pids;         // these processes (pid_t), perhaps none; NULL for the whole machine
    bool children;              // and their descendants, now and later
    bool from_exec;             // it begins as they exec, and not at once
};

// A hook that is set. A feed's own struct begins with this.
struct subscription {
    GArray *ids;     // uint64_t: what its records carry, and no other's
    bool may_repeat; // a thread may be heard from twice on a CPU, under two ids
    bool can_pause;  // disabling it saves as much as closing it would
    bool is_per_cpu; // it is not set on threads, so it hears the processes that `follow` adds
};

struct feed_reader {
    void (*record)(void *data, enum stream stream, struct record *record);
    void (*gap)(void *data, const struct gap *gap); // in order of its start
    void *data;
    int64_t deadline_ns; // when to leave the rest for the next take; 0 for never
};

// A feed's own struct begins with this.
struct feed {
    const struct feed_class *class;
    const char *engine; // its name in a recording; never freed
    int fd;       // polls readable when there may be something to take, and at least every 50 ms
    int hurry_fd; // an eventfd, if above 0: for a second after a write, that is every 10 ms
};

struct feed_class {
    // Fails with STALL_ERROR_PERMISSION or STALL_ERROR_UNSUPPORTED where that is the cause.
    struct subscription *(*subscribe)(struct feed *feed, const struct feed_request *request,
                                      GError **error);
    void (*enable)(struct feed *feed, struct subscription *subscription, bool on);
    // Frees it. Its records may still come.
    void (*unsubscribe)(struct feed *feed, struct subscription *subscription);

    // Passes on what has come, and returns the horizon: nothing from before it is still to come.
    // The reader may call the feed's other functions.
    int64_t (*take)(struct feed *feed, const struct feed_reader *reader);
    // Makes every record from before `end_ns` ready to take. No more are gathered.
    void (*stop)(struct feed *feed, int64_t end_ns);

    // Whether some CPU is online of which it hears nothing.
    bool (*misses_a_cpu)(struct feed *feed);
    // Tells it where a thread's frames ended in a sample (see stack_ends.h), so that it may copy
    // less.
    void (*learn_stack_end)(struct feed *feed, pid_t tid, uint64_t entry_sp);

    // Its subscriptions have been freed.
    void (*free)(struct feed *feed);

    // The rest are NULL in a feed that has no BPF programs.

    // Use feed_offers.
    bool (*offers)(struct feed *feed, const struct hook *hook, GError **error);
    // Sets an object's PARAMETERS variable, before or while it is listened to.
    void (*tune)(struct feed *feed, const char *object, const void *parameters, size_t size);
    // All that an object's iterator program writes in one pass, or NULL.
    GString *(*iterate)(struct feed *feed, const char *object, const char *program);
    // Adds a process and its descendants to the subscriptions that are per CPU.
    void (*follow)(struct feed *feed, pid_t pid);
    // Counts an event for the target, until the feed is freed. Returns the counter's index, or -1.
    // Neither this nor the next is captured.
    int (*tally)(struct feed *feed, const struct perf_event_attr *attr, GError **error);
    bool (*read_tallies)(struct feed *feed, struct tally sums[TALLY_LIMIT]);
    // Adds its Python frames to each later stack of a process and its forks, until they exec. NULL
    // ends that for the one process.
    void (*describe_python)(struct feed *feed, pid_t pid, const struct python_layout *layout);
};

// Whether this kind of feed, on this kernel, has the hook; if not, `error` says why. It may still
// fail to be set.
static inline bool feed_offers(struct feed *feed, const struct hook *hook, GError **error)
{
    if (feed->class->offers)
        return feed->class->offers(feed, hook, error);
    return (hook->type != HOOK_PROGRAM && hook->type != HOOK_UPROBES &&
            hook->type != HOOK_ANCHOR) ||
           stall_fail(error, STALL_ERROR_UNSUPPORTED, "that needs the bpf engine");
}
