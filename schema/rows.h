// One struct for each table of schema.sql, which says what the columns mean. The writer takes
// these and the reader gives them back.
//
// SQL's NULL is 0 for an id or an address, NONE for an int64_t, NAN for a double and NULL for text.
#pragma once

#include "schema/span.h"

#define NONE INT64_MIN

// The states of the timeline. Where two fit, the one that stands first wins.
enum kind {
    KIND_STW,
    KIND_FROZEN,
    KIND_THROTTLE,
    KIND_RUNQUEUE,
    KIND_FAULT,
    KIND_ASSIST,
    KIND_SWEEP,
    KIND_LOCAL_GC,
    KIND_BACKGROUND,
    KIND_SPIN,
    KIND_LOCK,
    KIND_BLOCKED,
    KIND_WORKING,
    KIND_IDLE,
    KIND_COUNT,
};

// Strongest first: a figure's evidence is the greatest of its inputs'.
enum evidence { EVIDENCE_EXACT, EVIDENCE_LOGGED, EVIDENCE_SAMPLED, EVIDENCE_LOWER_BOUND };

enum source {
    SOURCE_SAMPLES,        // clock samples
    SOURCE_KERNEL_SAMPLES, // and they include time in the kernel
    SOURCE_SWITCHES,       // switch rows
    SOURCE_SWITCH_STACKS,  // a `switch` sample at each switch-out (exact), or `asleep` ones
                           // (sampled)
    SOURCE_WAKEUPS,        // switch rows include STATE_WOKEN
    SOURCE_THREAD_TIMES,   // thread_time rows
    SOURCE_THROTTLE,       // throttle rows
    SOURCE_PAUSES,         // pause rows of process scope; if sampled, frames of ROLE_PAUSE instead
    SOURCE_THREAD_PAUSES,  // pause rows of thread scope
    SOURCE_ASSIST,         // these four: stall rows of that kind; if sampled, frames of that role
    SOURCE_SWEEP,
    SOURCE_LOCAL_GC,
    SOURCE_BACKGROUND,
    SOURCE_LOCKS,   // sample.wait and sample.address are filled in
    SOURCE_FREEZES, // stall rows of KIND_FROZEN
    // Each of the rest may have a threshold: see struct coverage.
    SOURCE_LONG_WAITS,   // long_wait rows
    SOURCE_WAKERS,       // and they say what ended them
    SOURCE_KERNEL_LOCKS, // these two: lock_wait rows of that source
    SOURCE_RUNTIME_LOCKS,
    SOURCE_TURNS,    // turn rows
    SOURCE_REQUESTS, // request rows
    SOURCE_COUNT,
};

// What a frame means. A set of roles has the bit ROLE_BIT(role) for each.
enum role {
    ROLE_RUNTIME, // not the program's own code; kernel and vDSO frames always have it
    ROLE_OWN,     // the program's own code, even if a ROLE_RUNTIME rule matches too
    ROLE_ASSIST,  // these four: time under the frame is of that kind
    ROLE_SWEEP,
    ROLE_LOCAL_GC,
    ROLE_BACKGROUND,
    ROLE_SPARE,      // the collector's work under it takes nothing from the program
    ROLE_FAULT,      // handles a page fault
    ROLE_IDLE,       // waits for work: spinning or sleeping directly under it is idleness
    ROLE_LOCK,       // takes a lock: spinning or sleeping under it is waiting for that lock
    ROLE_SPIN,       // does nothing but spin
    ROLE_UNEXAMINED, // a lock whose waiters we cannot see
    ROLE_STOPPED,    // the thread has stopped for a pause
    ROLE_PAUSE,      // time under it is a pause, where pauses are sampled
    ROLE_SYNC,       // and this is its sync phase
    ROLE_IN_PAUSE,   // its thread is in a pause, of which this may be only a part
    ROLE_NO_PAUSE,   // it is not, though another of its frames says so
};
#define ROLE_BIT(role) (UINT32_C(1) << (role))

enum note_kind { NOTE_WARNING, NOTE_LIMIT, NOTE_REQUEST, NOTE_INFO };
enum processors_source { PROCESSORS_AFFINITY, PROCESSORS_RUNTIME };
enum module_kind { MODULE_UNKNOWN, MODULE_FILE, MODULE_JIT, MODULE_KERNEL, MODULE_VDSO };
enum scope { SCOPE_PROCESS, SCOPE_THREAD };
enum series_kind { SERIES_COUNTER, SERIES_GAUGE };
enum event_kind {
    EVENT_OTHER,
    EVENT_CLOCK,
    EVENT_SWITCH, // stamped just before the switch row that it belongs to
    EVENT_ASLEEP, // stamped inside the sleep that it belongs to
    EVENT_MISS,
    EVENT_STOP,
    EVENT_LOCK_RELEASE,
};
enum resource_kind {
    RESOURCE_OTHER,
    RESOURCE_DISK,
    RESOURCE_PIPE,
    RESOURCE_PEER,
    RESOURCE_LISTENER,
    RESOURCE_TIMER,
    RESOURCE_CHILD,
    RESOURCE_FILE_LOCK,
    RESOURCE_KERNEL_LOCK,
    RESOURCE_CLIENT,
};
enum off_cpu { OFF_CPU_ASLEEP, OFF_CPU_UNINTERRUPTIBLE, OFF_CPU_RUNNABLE };
enum ended_by {
    ENDED_BY_UNKNOWN,
    ENDED_BY_TASK,
    ENDED_BY_INTERRUPT,
    ENDED_BY_TIMER,
    ENDED_BY_NOTHING
};
enum known_by { KNOWN_BY_NONE, KNOWN_BY_WAKER, KNOWN_BY_OWNER };
enum request_outcome { REQUEST_UNKNOWN, REQUEST_ANSWERED, REQUEST_UNANSWERED, REQUEST_WAITING };

// These are stored as numbers, so their values are part of the format.
enum stack_mark { STACK_WHOLE, STACK_CUT, STACK_GUESSED };
enum wait {
    WAIT_NONE,
    WAIT_SPIN,
    WAIT_YIELD,
    WAIT_FUTEX_LOCK,
    WAIT_FUTEX_OTHER,
    WAIT_POLL,
    WAIT_QUEUE,
    WAIT_OWNED,
};

static inline bool wait_is_in_futex(enum wait wait)
{
    return wait == WAIT_FUTEX_LOCK || wait == WAIT_FUTEX_OTHER || wait == WAIT_OWNED;
}

enum thread_state { STATE_UNKNOWN, STATE_RUNNING, STATE_PREEMPTED, STATE_ASLEEP, STATE_WOKEN };

// The words for the enums above, as the file, the JSON and the user spell them; NULL-terminated.
extern const char *const kind_names[];
extern const char *const evidence_names[];
extern const char *const source_names[];
extern const char *const role_names[];
extern const char *const note_kind_names[];
extern const char *const processors_source_names[];
extern const char *const module_kind_names[];
extern const char *const scope_names[];
extern const char *const series_kind_names[];
extern const char *const event_kind_names[];
extern const char *const resource_kind_names[];
extern const char *const off_cpu_names[];
extern const char *const ended_by_names[];
extern const char *const known_by_names[];
extern const char *const request_outcome_names[];

// The position of `word` in such a list, or -1.
int names_find(const char *const *names, const char *word);

// A copy that is UTF-8, as the file's text is: a byte that is not becomes \xNN. Free it with
// g_free.
char *text_make_valid(const char *text);

// The one row of the table `recording`.
struct header {
    uint32_t id;
    const char *version, *origin, *subject, *host, *kernel;
    int64_t clock_ns, wall_ns, start_ns, end_ns, complete, cost_ns;
    const char *engine;
    int64_t cost_base_ns;
};

struct note {
    int64_t time_ns;
    uint32_t process_id;
    enum note_kind kind;
    const char *text, *code, *subject, *figures, *shared_text; // note.h makes and reads these
};

struct process {
    uint32_t id, parent_id;
    int64_t pid, start_ticks, exec_number;
    const char *name, *runtime;
    int64_t start_ns, end_ns, cpu_ns;
};

struct thread {
    uint32_t id, process_id;
    int64_t tid;
    const char *name;
    int64_t start_ns, end_ns;
};

struct outsider {
    uint32_t id;
    int64_t pid;
    const char *name, *cgroup;
    int64_t is_recorder;
};

struct resource {
    uint32_t id;
    enum resource_kind kind;
    const char *name;
};

struct processors {
    uint32_t process_id;
    enum processors_source source;
    int64_t time_ns, count;
};

struct coverage {
    uint32_t id, process_id;
    enum source source;
    enum evidence evidence;
    int64_t start_ns, end_ns, period_ns;
    int64_t threshold_ns; // what is shorter may have no row, and is only in totals
};

struct loss {
    enum source source;
    int64_t start_ns, end_ns, count;
};

struct expiry {
    uint32_t id;
    int64_t start_ns, end_ns;
};

struct module {
    uint32_t id;
    enum module_kind kind;
    const char *path, *build_id;
};

struct symbol {
    uint32_t id, module_id;
    const char *name, *raw_name;
    // The reader fills in the rest.
    uint32_t roles;     // from the frame rules
    uint32_t canonical; // the first symbol of this name: add up by this
};

struct source_file {
    uint32_t id;
    const char *path;
};

struct frame {
    uint32_t id, module_id;
    uint64_t address;
    // The reader fills in the rest.
    uint32_t first_name, name_count; // in recording.frame_names, innermost first; at least one
    uint32_t roles;                  // of all its names
};

struct frame_name {
    uint32_t frame_id, symbol_id, file_id;
    int64_t depth, line;
};

struct stack {
    uint32_t id, parent_id, frame_id;
    enum stack_mark mark;
    uint32_t roles; // of all its frames; the reader fills it in
};

struct frame_rule {
    const char *runtime;
    enum role role;
    const char *symbol, *module;
};

struct advice {
    const char *runtime, *topic, *text;
};

struct event {
    uint32_t id;
    enum event_kind kind;
    const char *name, *unit;
};

struct sample {
    int64_t time_ns, weight;
    uint64_t address;
    uint32_t thread_id, event_id, stack_id;
    enum wait wait;
};

// Each thread of its process needs this lock to run at all, and so asks for it anywhere.
#define LOCK_NAME_GIL "GIL"

struct lock_name {
    uint32_t process_id;
    uint64_t address;
    const char *name;
};

struct shared_lock {
    uint32_t process_id;
    uint64_t address;
    int64_t device, inode, offset, time_ns;
};

// A row of the table `switch`.
struct transition {
    int64_t time_ns;
    uint32_t thread_id;
    enum thread_state state;
};

struct thread_time {
    uint32_t thread_id;
    int64_t start_ns, end_ns, cpu_ns, runqueue_ns, preempted_ns;
};

struct long_wait {
    int64_t start_ns, end_ns;
    uint32_t thread_id, stack_id, resource_id;
    enum off_cpu state;
    const char *syscall;
    uint64_t address;
    int64_t descriptor;
    enum ended_by ended_by;
    uint32_t by_thread_id, by_outsider_id, by_stack_id;
};

struct lock_wait {
    int64_t start_ns, end_ns, weight_ns;
    uint64_t address;
    uint32_t process_id, thread_id, resource_id, stack_id, holder_thread_id, holder_stack_id;
    enum source source;
    enum known_by holder_evidence;
};

// A row of the table `turn`.
struct long_turn {
    int64_t start_ns, end_ns;
    uint32_t thread_id;
};

// A row of the table `request`.
struct exchange {
    int64_t start_ns, end_ns, last_arrival_ns, read_ns, connection;
    uint32_t process_id, listener_id, reader_id, sender_id;
    enum request_outcome outcome;
    int64_t quick_before;
};

struct resumption {
    int64_t start_ns, end_ns, arrival_ns, read_ns, replied_ns, connection;
    uint32_t process_id, listener_id, reader_id, sender_id;
    int64_t number, weight, quick_before;
};

// A row of the table `histogram`.
struct histogram_bucket {
    int64_t start_ns, end_ns, low_ns, high_ns, count, total_ns;
    enum source source;
    uint32_t process_id, thread_id, resource_id;
};

struct throttle {
    uint32_t process_id;
    int64_t start_ns, end_ns, throttled_ns, quota_ns, period_ns;
};

struct pause {
    int64_t start_ns, sync_end_ns, end_ns;
    uint32_t process_id, thread_id, stack_id;
    enum scope scope;
    const char *cause;
    int64_t sync_start_ns;
};

struct stall {
    int64_t start_ns, end_ns;
    uint32_t thread_id, stack_id;
    enum kind kind;
};

struct series {
    uint32_t id, process_id;
    const char *name, *detail, *unit;
    enum series_kind kind;
    double scale;
};

struct reading {
    uint32_t series_id;
    int64_t time_ns;
    double value;
    int64_t enabled_ns, running_ns;
};

// A table stands after those that it refers to.
enum table_id {
    TABLE_NONE,
    TABLE_RECORDING,
    TABLE_PROCESS,
    TABLE_THREAD,
    TABLE_MODULE,
    TABLE_SYMBOL,
    TABLE_SOURCE_FILE,
    TABLE_FRAME,
    TABLE_STACK,
    TABLE_OUTSIDER,
    TABLE_RESOURCE,
    TABLE_EVENT,
    TABLE_SERIES,
    TABLE_FRAME_NAME,
    TABLE_FRAME_RULE,
    TABLE_ADVICE,
    TABLE_LOCK_NAME,
    TABLE_SHARED_LOCK,
    TABLE_NOTE,
    TABLE_PROCESSORS,
    TABLE_COVERAGE,
    TABLE_LOSS,
    TABLE_SAMPLE,
    TABLE_SWITCH,
    TABLE_THREAD_TIME,
    TABLE_LONG_WAIT,
    TABLE_LOCK_WAIT,
    TABLE_TURN,
    TABLE_REQUEST,
    TABLE_RESUMPTION,
    TABLE_HISTOGRAM,
    TABLE_THROTTLE,
    TABLE_PAUSE,
    TABLE_STALL,
    TABLE_READING,
    TABLE_EXPIRY,
    TABLE_COUNT,
};
