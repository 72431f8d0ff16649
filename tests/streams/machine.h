// A machine that does what a written stream says: it is the recorder's host, and its feed. Its
// /proc changes at once, and its records come in the next take, as a real one's do. README.md has
// the verbs.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/host/host.h"
#include "tests/streams/program.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#define ORIGIN_NS (1000 * NS_PER_S) // a stream's time 0
#define STACK_TOP 0x7ff000
#define KERNEL_BASE 0xffffffffc0000000
#define LOCK_WORD 0x5000
#define WAKEUP_ID 1 // the tracepoints of uprobes follow

struct line {
    int64_t time_ns; // first, for time_compare
    char **words;    // the verb first
};

struct task {
    pid_t pid, tid, parent;
    char name[16], state; // as /proc has it
    bool is_mapped, is_on_cpu;
    bool has_moved, lacks_probes; // its code
    bool copied[PROGRAM_BYTES];   // where that copy has a breakpoint
    uint64_t anchors;             // a bit for the id of each that it has
    const struct function *in;    // where it sleeps
    int64_t born_ns, since_ns, cpu_ns, runqueue_ns, slices;
};

struct set_hook {
    struct subscription subscription;
    struct feed_request request; // without its pointers
    GHashTable *heard; // the pids of those that have it, unless it is on the whole machine
    bool on;
    char filter[1024];
};

struct queued {
    int64_t time_ns; // first, for time_compare
    struct gap gap;  // of a record, only its stream
    GString *record; // packed; NULL for a gap
};

struct machine {
    struct host host;
    struct feed feed;
    const char *program;
    pid_t root, newest_tid;
    int64_t now_ns, stopped_ns, stalled_ns, lag_ns, busy_ns;
    GArray *lines; // struct line, by time
    guint next_line;
    GPtrArray *tasks, *hooks, *uprobes; // struct task; struct set_hook; each event's definition
    GPtrArray *rules;                   // the words of each `answer`, `fail` and `slow` so far
    GArray *queue;                      // struct queued
    GString *requests;                  // SQL that fills the table `hook`
    GString *writes;                    // to the lock, since they were last asked for
    struct span lost[STREAM_COUNT];
    uint64_t last_id;
    bool repeats, wants_forget, misses_a_cpu;
};

static int64_t parse_ms(const char *text)
{
    return llround(g_ascii_strtod(text, NULL) * NS_PER_MS);
}

static int parse_int(const char *text)
{
    return text ? (int)g_ascii_strtoll(text, NULL, 0) : 0;
}

static struct task *find_task(const struct machine *machine, pid_t tid)
{
    for (guint i = 0; i < machine->tasks->len; i++)
        if (((struct task *)machine->tasks->pdata[i])->tid == tid)
            return machine->tasks->pdata[i];
    return NULL;
}

// --- The feed

struct snapshot {
    uint64_t words[8]; // a frame pointer and a return address for each frame
    struct capture capture;
};

// With `at_edge`, the function has no frame, as at its entry or its return.
static void build_stack(struct snapshot *stack, const struct function *in, const char *pc,
                        bool at_edge)
{
    size_t count = 0;
    for (const struct function *f = in; f != program_functions; f = program_function(f->caller))
        count += 2;
    uint64_t base = STACK_TOP - 8 * (count + 2);
    *stack = (struct snapshot){0};
    for (size_t i = 0; i < count; i += 2, in = program_function(in->caller)) {
        stack->words[i] = base + 8 * (i + 2);
        stack->words[i + 1] = program_address(in->link);
    }
    struct capture *capture = &stack->capture;
    capture->stack = (const uint8_t *)(stack->words + at_edge);
    capture->stack_bytes = 8 * (count + 2 - at_edge);
    capture->registers.known = REGISTER_BIT(arch.flags + 1) - 1;
    capture->registers.value[arch.pc] = capture->ip = program_address(pc);
    capture->registers.value[arch.sp] = base + 8 * at_edge;
    capture->registers.value[arch.fp] = at_edge ? stack->words[0] : base;
    capture->registers.value[arch.call_arguments[0]] = LOCK_WORD;
}

static struct record record_of(const struct machine *machine, const struct task *task,
                               enum record_type type)
{
    return (struct record){type, .time_ns = machine->now_ns, task->pid, task->tid};
}

static struct record sample_of(const struct machine *machine, const struct task *task,
                               const struct snapshot *stack)
{
    struct record record = record_of(machine, task, RECORD_SAMPLE);
    record.hit.capture = stack ? stack->capture : (struct capture){0};
    record.hit.capture.tid = task->tid;
    record.hit.capture.time_ns = machine->now_ns;
    return record;
}

// A filter is on a probe's field `begins`, or is ranges of a wake-up's `pid`. That is `field`.
static bool passes(const char *filter, int field)
{
    for (const char *at = filter; (at = strstr(at, ">= ")); at++)
        if (parse_int(at + 3) <= field && field <= parse_int(strstr(at, "<= ") + 3))
            return true;
    return !*filter || (g_str_equal(filter, "begins == 1") && field == 1);
}

static bool hears(const struct set_hook *set, pid_t pid)
{
    return g_hash_table_contains(set->heard, GINT_TO_POINTER(pid));
}

static void inherit(const struct set_hook *set, const struct task *task)
{
    if (set->request.children && hears(set, task->parent))
        g_hash_table_add(set->heard, GINT_TO_POINTER(task->pid));
}

// Gives the record to each hook that is like `like`.
static void emit(struct machine *machine, const struct task *task, struct hook like, int field,
                 struct record record)
{
    for (guint i = 0; i < machine->hooks->len; i++) {
        const struct set_hook *set = machine->hooks->pdata[i];
        const struct hook *hook = &set->request.hook;
        enum stream stream = set->request.stream;
        if (!set->on || hook->type != like.type || hook->tracepoint != like.tracepoint ||
            hook->address != like.address || !passes(set->filter, field) ||
            (set->request.pids && !hears(set, task->pid)) ||
            (record.cpu == 0 && span_contains(machine->lost[stream], machine->now_ns)))
            continue;
        for (guint n = 0; n < set->subscription.ids->len; n++) {
            struct queued queued = {machine->now_ns, {stream}, g_string_new(NULL)};
            record.id = g_array_index(set->subscription.ids, uint64_t, n);
            record_pack(&record, queued.record);
            g_array_append_val(machine->queue, queued);
        }
    }
}

static void emit_task(struct machine *machine, const struct task *task, enum record_type type,
                      const struct task *parent)
{
    struct record record = record_of(machine, parent ? parent : task, type);
    record.task.pid = task->pid;
    record.task.tid = task->tid;
    record.task.parent_pid = parent ? parent->pid : 0;
    record.task.parent_tid = parent ? parent->tid : 0;
    record.task.name = task->name;
    emit(machine, task, (struct hook){HOOK_TASKS}, 0, record);
    emit(machine, task, (struct hook){HOOK_NAMES}, 0, record);
}

// --- The verbs

static void set_state(struct machine *machine, struct task *task, char state, bool is_on_cpu)
{
    if (task->state == 'R')
        *(task->is_on_cpu ? &task->cpu_ns : &task->runqueue_ns) += machine->now_ns - task->since_ns;
    task->slices += is_on_cpu && !task->is_on_cpu;
    task->state = state;
    task->is_on_cpu = is_on_cpu;
    task->since_ns = machine->now_ns;
}

static struct task *add_task(struct machine *machine, struct task task)
{
    g_assert_null(find_task(machine, task.tid));
    task.born_ns = task.since_ns = machine->now_ns;
    task.cpu_ns = task.runqueue_ns = task.slices = 0;
    for (guint i = 0; task.tid == task.pid && i < machine->hooks->len; i++) {
        const struct set_hook *set = machine->hooks->pdata[i];
        g_hash_table_remove(set->heard, GINT_TO_POINTER(task.pid));
        inherit(set, &task);
    }
    task.in = program_function("wait");
    machine->newest_tid = task.tid;
    g_ptr_array_add(machine->tasks, g_memdup2(&task, sizeof task));
    return find_task(machine, task.tid);
}

static uint64_t anchor_bit(const struct set_hook *set)
{
    uint64_t id = g_array_index(set->subscription.ids, uint64_t, 0);
    g_assert(set->request.hook.type != HOOK_ANCHOR || id < 64);
    return set->request.hook.type == HOOK_ANCHOR ? UINT64_C(1) << id : 0;
}

static bool is_anchored(const struct machine *machine, const struct set_hook *set, pid_t pid)
{
    for (guint i = 0; i < machine->tasks->len; i++) {
        const struct task *task = machine->tasks->pdata[i];
        if (task->pid == pid && task->anchors & anchor_bit(set))
            return true;
    }
    return false;
}

static void do_birth(struct machine *machine, const struct task *parent, pid_t tid, bool is_thread)
{
    struct task child = *parent;
    child.tid = tid;
    child.pid = is_thread ? parent->pid : tid;
    child.parent = is_thread ? parent->parent : parent->pid;
    child.state = 'R';
    child.is_on_cpu = false;
    for (guint i = 0; i < machine->hooks->len; i++) {
        const struct set_hook *set = machine->hooks->pdata[i];
        child.anchors &= set->request.hook.inherited ? UINT64_MAX : ~anchor_bit(set);
    }
    emit_task(machine, add_task(machine, child), RECORD_FORK, parent);
}

static void do_map(struct machine *machine, struct task *task)
{
    struct record record = record_of(machine, task, RECORD_MAPPING);
    record.mapping = (struct mapping){PROGRAM_BASE, PROGRAM_BASE + PROGRAM_BYTES, .device = 1,
                                      .inode = 1, .path = machine->program};
    task->is_mapped = true;
    emit(machine, task, (struct hook){HOOK_TASKS}, 0, record);
}

static void do_exec(struct machine *machine, struct task *task, const char *name)
{
    for (guint i = 0; i < machine->hooks->len; i++) {
        struct set_hook *set = machine->hooks->pdata[i];
        set->on |= set->request.from_exec;
        set->request.from_exec = false;
    }
    for (guint i = machine->tasks->len; i-- > 0;) {
        const struct task *other = machine->tasks->pdata[i];
        if (other->pid == task->pid && other != task)
            g_ptr_array_remove_index(machine->tasks, i);
    }
    g_strlcpy(task->name, name, sizeof task->name);
    task->is_mapped = task->has_moved = false;
    set_state(machine, task, 'R', true);
    emit_task(machine, task, RECORD_EXEC, NULL);
}

static void do_switch_out(struct machine *machine, struct task *task, char state, const char *in,
                          uint32_t cpu)
{
    struct snapshot stack;
    task->in = program_function(in ? in : "nap");
    build_stack(&stack, task->in, task->in->at, false);
    emit(machine, task, (struct hook){HOOK_SWITCH_OUT}, 0, sample_of(machine, task, &stack));
    struct record record = record_of(machine, task, state == 'R' ? RECORD_PREEMPT : RECORD_SLEEP);
    record.cpu = cpu;
    emit(machine, task, (struct hook){HOOK_SWITCHES}, 0, record);
    set_state(machine, task, state, false);
}

static void do_wake(struct machine *machine, struct task *task)
{
    struct record record = sample_of(machine, &(struct task){0}, NULL);
    record.hit.raw = (const uint8_t *)&(uint64_t){task->tid};
    record.hit.raw_bytes = sizeof(uint64_t);
    emit(machine, task, (struct hook){HOOK_TRACEPOINT, .tracepoint = WAKEUP_ID}, task->tid, record);
    if (task->state != 'R')
        set_state(machine, task, 'R', false);
}

static const char *const uprobe_fields[] = {"site", "at",  "frame",  "link",   "status",
                                            "task", "top", "value0", "value1", "begins"};

// Whether a uprobe that is on has its breakpoint at `offset` in the program.
static bool has_uprobe(const struct machine *machine, const struct task *task, uint64_t offset)
{
    g_autofree char *place = g_strdup_printf("\n%" PRIx64 " ", offset);
    for (guint i = 0; !task->lacks_probes && i < machine->hooks->len; i++) {
        const struct set_hook *set = machine->hooks->pdata[i];
        uint64_t id = set->request.hook.tracepoint;
        bool reaches =
            set->request.hook.type == HOOK_TRACEPOINT || is_anchored(machine, set, task->pid);
        if (id > WAKEUP_ID && reaches && strstr(machine->uprobes->pdata[id - WAKEUP_ID - 1], place))
            return true;
    }
    return false;
}

static GString *read_code(const struct machine *machine, const struct task *task, uint64_t offset)
{
    g_autofree char *file = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(machine->program, &file, &size, NULL));
    GString *code = g_string_new(NULL);
    for (; offset < size && code->len < 256; offset++) {
        bool is_trap = task->has_moved ? task->copied[offset] : has_uprobe(machine, task, offset);
        g_string_append_c(code, is_trap ? '\xcc' : file[offset]);
    }
    return code;
}

// As with mremap, the kernel reports nothing.
static void do_move(const struct machine *machine, struct task *task)
{
    for (size_t offset = 0; offset < PROGRAM_BYTES; offset++)
        task->copied[offset] = has_uprobe(machine, task, offset);
    task->has_moved = true;
}

static void do_pass(struct machine *machine, const struct task *task, const struct function *in,
                    const char *pc, uint64_t value, uint32_t cpu)
{
    struct snapshot stack;
    // A copied breakpoint that the recorder left in place would kill the process.
    g_assert_false(task->copied[program_address(pc) - PROGRAM_BASE]);
    build_stack(&stack, in, pc, pc == in->entry || pc == in->exit);
    stack.capture.registers.value[arch.call_arguments[0]] = value;
    struct record record = sample_of(machine, task, &stack);
    record.cpu = cpu;
    emit(machine, task, (struct hook){HOOK_BREAKPOINT, .address = program_address(pc)}, 0, record);

    g_autofree char *place =
        g_strdup_printf("\n%" PRIx64 " site=\\", program_address(pc) - PROGRAM_BASE);
    for (guint i = 0; i < machine->uprobes->len; i++) {
        const char *found = strstr(machine->uprobes->pdata[i], place);
        if (!found || task->has_moved || task->lacks_probes)
            continue;
        uint64_t fields[G_N_ELEMENTS(uprobe_fields)] = {parse_int(found + strlen(place)),
                                                        program_address(pc),
                                                        stack.capture.registers.value[arch.sp],
                                                        program_address(in->link),
                                                        [7] = value,
                                                        value,
                                                        strstr(found, "begins=\\")[8] == '1'};
        record.hit.raw = (const uint8_t *)fields;
        record.hit.raw_bytes = sizeof fields;
        emit(machine, task, (struct hook){HOOK_TRACEPOINT, .tracepoint = WAKEUP_ID + 1 + i},
             (int)fields[9], record);
        record.hit.raw = (const uint8_t *)&fields[3]; // the return address is the only word
        record.hit.raw_bytes = sizeof *fields;
        if (has_uprobe(machine, task, program_address(pc) - PROGRAM_BASE))
            emit(machine, task, (struct hook){HOOK_UPROBES, .tracepoint = WAKEUP_ID + 1 + i},
                 (int)fields[9], record);
    }
}

static void do_lose(struct machine *machine, char **words)
{
    static const char *const names[STREAM_COUNT] = {"tasks", "switches", "probes", "samples",
                                                    "stacks"};
    enum stream stream = 0;
    while (!g_str_equal(names[stream], words[1]))
        stream++;
    machine->lost[stream] = (struct span){machine->now_ns, machine->now_ns + parse_ms(words[2])};
    struct queued queued = {machine->now_ns, {stream, machine->lost[stream], parse_int(words[3])}};
    g_array_append_val(machine->queue, queued);
}

#define IS(name) g_str_equal(words[0], name)

static bool do_machine_verb(struct machine *machine, char **words)
{
    if (IS("process")) {
        pid_t pid = parse_int(words[1]);
        struct task *task =
            add_task(machine, (struct task){pid, pid, 1, .state = 'S', .is_mapped = true});
        g_strlcpy(task->name, words[2], sizeof task->name);
        task->slices = 1;
    } else if (IS("lose")) {
        do_lose(machine, words);
    } else if (IS("load") || IS("unload")) {
        struct record record = {
            RECORD_KERNEL_CODE, .time_ns = machine->now_ns,
            .symbol = {KERNEL_BASE + parse_int(words[1]), 16, IS("unload"), words[2]}};
        emit(machine, NULL, (struct hook){HOOK_KERNEL_CODE}, 0, record);
    } else if (IS("answer") || IS("struct") || IS("fail") || IS("slow")) {
        g_ptr_array_add(machine->rules, words);
    } else if (IS("hooks")) {
        int on = 0;
        for (guint i = 0; i < machine->hooks->len; i++) {
            const struct set_hook *set = machine->hooks->pdata[i];
            on += set->on && (!set->request.pids || g_hash_table_size(set->heard) > 0);
        }
        g_assert_cmpint(on, ==, parse_int(words[1]));
    } else if (IS("anchors")) {
        machine->feed.engine = "bpf";
    } else if (IS("lag")) {
        machine->lag_ns = parse_ms(words[1]);
    } else if (IS("stall")) {
        machine->stalled_ns = machine->now_ns + parse_ms(words[1]);
    } else {
        machine->repeats |= IS("repeat");
        machine->wants_forget |= IS("forget");
        machine->misses_a_cpu |= IS("online");
        return IS("repeat") || IS("forget") || IS("online") || IS("end");
    }
    return true;
}

static void do_verb(struct machine *machine, char **words)
{
    if (do_machine_verb(machine, words))
        return;
    struct task *task = find_task(machine, parse_int(words[1]));
    g_assert_nonnull(task);
    uint32_t cpu = g_str_has_suffix(words[1], "@1");
    const char *argument = words[2];
    struct snapshot stack;
    if (IS("fork") || IS("clone")) {
        do_birth(machine, task, parse_int(argument), IS("clone"));
    } else if (IS("spawn")) {
        for (pid_t tid = parse_int(argument), left = parse_int(words[3]); left-- > 0; tid++) {
            do_birth(machine, task, tid, true);
            set_state(machine, find_task(machine, tid), 'R', true);
        }
    } else if (IS("exec")) {
        do_exec(machine, task, argument);
    } else if (IS("map")) {
        do_map(machine, task);
    } else if (IS("move")) {
        do_move(machine, task);
    } else if (IS("unprobe")) {
        task->lacks_probes = true;
    } else if (IS("rename")) {
        g_strlcpy(task->name, argument, sizeof task->name);
        emit_task(machine, task, RECORD_RENAME, NULL);
    } else if (IS("exit")) {
        emit_task(machine, task, RECORD_EXIT, NULL);
        g_ptr_array_remove(machine->tasks, task);
    } else if (IS("run")) {
        struct record record = record_of(machine, task, RECORD_SWITCH_IN);
        record.cpu = cpu;
        emit(machine, task, (struct hook){HOOK_SWITCHES}, 0, record);
        set_state(machine, task, 'R', true);
    } else if (IS("sleep") || IS("preempt") || IS("stop") || IS("trace")) {
        do_switch_out(machine, task,
                      IS("sleep")   ? 'S'
                      : IS("stop")  ? 'T'
                      : IS("trace") ? 't'
                                    : 'R',
                      argument, cpu);
    } else if (IS("wake")) {
        do_wake(machine, task);
    } else if (IS("sample")) {
        build_stack(&stack, program_function(argument), program_function(argument)->at, false);
        if (words[3])
            stack.capture.registers.value[arch.call_arguments[0]] = parse_int(words[3]);
        emit(machine, task, (struct hook){HOOK_CPU_CLOCK}, 0, sample_of(machine, task, &stack));
    } else if (IS("trap")) {
        build_stack(&stack, program_functions, program_main_at, false);
        stack.capture.in_kernel = true;
        stack.capture.ip = KERNEL_BASE + parse_int(argument);
        emit(machine, task, (struct hook){HOOK_CPU_CLOCK}, 0, sample_of(machine, task, &stack));
    } else if (IS("enter") || IS("leave")) {
        const struct function *in = program_function(argument);
        do_pass(machine, task, in, IS("enter") ? in->entry : in->exit, parse_int(words[3]), cpu);
    } else if (IS("land")) {
        const struct function *from = program_function(argument);
        do_pass(machine, task, program_function(from->caller), from->link, 0, cpu);
    } else if (IS("unlock")) {
        build_stack(&stack, program_function("unlock"), program_unlock_at, false);
        struct record record = sample_of(machine, task, &stack);
        record_pack(&record, machine->writes);
    } else {
        g_error("no such verb: %s", words[0]);
    }
}

static void machine_advance(struct machine *machine, int64_t time_ns)
{
    for (; machine->next_line < machine->lines->len; machine->next_line++) {
        const struct line *line = &g_array_index(machine->lines, struct line, machine->next_line);
        if (line->time_ns > time_ns)
            break;
        machine->now_ns = line->time_ns;
        do_verb(machine, line->words);
    }
    machine->now_ns = time_ns;
}

// --- The host

G_GNUC_PRINTF(1, 2) static GString *say(const char *format, ...)
{
    GString *text = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    return text;
}

static int64_t cpu_time_ns(const struct machine *machine, const struct task *task)
{
    return task->cpu_ns + (task->is_on_cpu ? machine->now_ns - task->since_ns : 0);
}

// `file` is below /proc/PID or /proc/PID/task/TID.
static GString *read_task_file(const struct machine *machine, const struct task *task,
                               const char *file)
{
    struct snapshot stack;
    build_stack(&stack, task->in, task->in->at, false);
    if (g_str_equal(file, "stat"))
        return say("%d (%s) %c %d 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %" PRId64 " 0 0\n", task->tid,
                   task->name, task->state, task->parent, task->born_ns / (10 * NS_PER_MS));
    if (g_str_equal(file, "status"))
        return say("Name:\t%s\nTgid:\t%d\n", task->name, task->pid);
    if (g_str_equal(file, "comm"))
        return say("%s\n", task->name);
    if (g_str_equal(file, "cmdline"))
        return say("%s%c", task->name, 0);
    if (g_str_equal(file, "statm"))
        return say("1 1");
    if (g_str_equal(file, "schedstat"))
        return say("%" PRId64 " %" PRId64 " %" PRId64, cpu_time_ns(machine, task),
                   task->runqueue_ns, task->slices);
    if (g_str_equal(file, "syscall") && task->state == 'R')
        return say("running");
    if (g_str_equal(file, "syscall"))
        return say("7 0 0 0 0 0 0 0x%" PRIx64 " 0x%" PRIx64, stack.capture.registers.value[arch.sp],
                   stack.capture.ip);
    if (g_str_equal(file, "maps") && task->has_moved)
        return say("%x-%x r-xp 0 00:00 0\n", PROGRAM_BASE, PROGRAM_BASE + PROGRAM_BYTES);
    if (g_str_equal(file, "maps") && task->is_mapped)
        return say("%x-%x r-xp 0 00:01 1 %s\n", PROGRAM_BASE, PROGRAM_BASE + PROGRAM_BYTES,
                   machine->program);
    GString *children = g_str_equal(file, "children") ? say("%s", "") : NULL;
    for (guint i = 0; children && task->tid == task->pid && i < machine->tasks->len; i++) {
        const struct task *other = machine->tasks->pdata[i];
        if (other->parent == task->pid && other->tid == other->pid)
            g_string_append_printf(children, "%d ", other->pid);
    }
    return children;
}

// The threads of `pid`, or for 0 all processes.
static GString *list_tasks(const struct machine *machine, pid_t pid)
{
    GString *names = say("self");
    for (guint i = 0; i < machine->tasks->len; i++) {
        const struct task *task = machine->tasks->pdata[i];
        if (task->pid == (pid ? pid : task->tid))
            g_string_append_printf(names, "/%d", task->tid);
    }
    return names;
}

// What follows `prefix`, or NULL.
static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static GString *answer_of_tasks(const struct machine *machine, const char *question)
{
    const char *rest = strstr(question, "/task/") ? strstr(question, "/task/") : question;
    rest += strcspn(rest, "0123456789");
    struct task *task = find_task(machine, parse_int(rest));
    if (g_str_equal(question, "list /proc") || (task && after(question, "list /proc/")))
        return list_tasks(machine, task ? task->pid : 0);
    if (!task)
        return NULL;
    if (after(question, "read /proc/"))
        return read_task_file(machine, task, strrchr(question, '/') + 1);
    uint64_t address = g_ascii_strtoull(strrchr(question, ' '), NULL, 16);
    if (after(question, "write ") && address - PROGRAM_BASE < PROGRAM_BYTES) {
        g_assert_true(task->copied[address - PROGRAM_BASE]);
        task->copied[address - PROGRAM_BASE] = false;
        return say("1");
    }
    if (after(question, "memory ") && address - PROGRAM_BASE < PROGRAM_BYTES)
        return task->is_mapped ? read_code(machine, task, address - PROGRAM_BASE) : NULL;
    if (after(question, "memory ")) {
        struct snapshot stack;
        build_stack(&stack, task->in, task->in->at, false);
        bool is_stack = address == stack.capture.registers.value[arch.sp];
        return is_stack
                   ? g_string_new_len((const char *)stack.words, (gssize)stack.capture.stack_bytes)
                   : NULL;
    }
    int64_t total_ns = 0;
    for (guint i = 0; i < machine->tasks->len; i++)
        if (((const struct task *)machine->tasks->pdata[i])->pid == task->pid)
            total_ns += cpu_time_ns(machine, machine->tasks->pdata[i]);
    return after(question, "cpu time ") ? say("%" PRId64, total_ns) : NULL;
}

static GString *answer_of_tracefs(struct machine *machine, const char *question)
{
    if (after(question, "define uprobes")) {
        g_ptr_array_add(machine->uprobes, g_strdup(question));
        return say("uprobes/%d", WAKEUP_ID + machine->uprobes->len);
    }
    const char *uprobes = after(question, "tracefs events/uprobes/");
    if (g_str_has_suffix(question, "/id"))
        return say("%d", uprobes ? parse_int(uprobes) : WAKEUP_ID);
    GString *format = say("field:pid_t pid; offset:0; size:4;\n");
    for (size_t i = 0; uprobes && i < G_N_ELEMENTS(uprobe_fields); i++)
        g_string_append_printf(format, "field:u64 %s; offset:%zu; size:8;\n", uprobe_fields[i],
                               8 * i);
    return format;
}

static GString *answer_by_default(struct machine *machine, const char *question)
{
    static const char *const fixed[][2] = {
        {"clock 2", "0"},    {"own pid", "2"},  {"read /proc/2/task/2/schedstat", "1 1 1"},
        {"cpus *", "2"},     {"access *", "1"}, {"open tracefs", ""},

        {"subscribe *", ""},

        {"fork", ""},        {"exec", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (g_pattern_match_simple(fixed[i][0], question))
            return g_string_new(fixed[i][1]);
    if (after(question, "watch ")) {
        g_string_truncate(machine->writes, 0);
        return g_string_new(NULL);
    }
    if (g_str_equal(question, "clock 3")) // the CPU time of the recorder's thread
        return say("%" PRId64, machine->busy_ns);
    if (after(question, "clock "))
        return say("%" PRId64, machine->now_ns);
    if (g_str_equal(question, "find program"))
        return g_string_new(machine->program);
    if (g_str_equal(question, "read /proc/loadavg"))
        return say("0 0 0 1/1 %d", machine->newest_tid);
    if (g_str_equal(question, "child"))
        return say("%d", machine->root);
    if (after(question, "open ") && g_str_equal(after(question, "open "), machine->program))
        return g_string_new(machine->program);
    if (after(question, "tracefs ") || after(question, "define uprobes"))
        return answer_of_tracefs(machine, question);
    if (after(question, "writes to ")) {
        GString *writes = machine->writes;
        machine->writes = g_string_new(NULL);
        return writes;
    }
    if (after(question, "changed ")) { // as the file has it, since the capture must agree
        struct stat status;
        g_assert_no_errno(stat(machine->program, &status));
        return say("%" PRId64,
                   (int64_t)(status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec));
    }
    return answer_of_tasks(machine, question);
}

// Each as a double if it has a point, and else in 64 bits.
static GString *pack_numbers(char **words)
{
    GString *bytes = g_string_new(NULL);
    for (; *words; words++) {
        double real = g_ascii_strtod(*words, NULL);
        int64_t whole = (int64_t)real;
        g_string_append_len(bytes, strchr(*words, '.') ? (const char *)&real : (const char *)&whole,
                            8);
    }
    return bytes;
}

static GString *machine_answer(struct host *host, const char *question)
{
    struct machine *machine = (struct machine *)host;
    char **rule = NULL;
    for (guint i = 0; i < machine->rules->len; i++) {
        char **words = machine->rules->pdata[i];
        if (!g_pattern_match_simple(words[1], question))
            continue;
        int64_t took_ns = IS("slow") ? parse_ms(words[2]) : 0;
        machine->busy_ns += took_ns;
        machine_advance(machine, machine->now_ns + took_ns);
        rule = took_ns ? rule : words;
    }
    if (rule && g_str_equal(rule[0], "answer"))
        return g_string_new(rule[2]);
    if (rule && g_str_equal(rule[0], "struct"))
        return pack_numbers(rule + 2);
    GString *text = rule ? NULL : answer_by_default(machine, question);
    errno = rule ? EACCES : ENOENT;
    return text;
}

static struct machine *machine_of(struct feed *feed)
{
    return (struct machine *)((char *)feed - offsetof(struct machine, feed));
}

static struct subscription *machine_subscribe(struct feed *feed, const struct feed_request *request,
                                              GError **error)
{
    struct machine *machine = machine_of(feed);

    struct set_hook *set = g_new(struct set_hook, 1);
    bool can_pause = request->hook.type == HOOK_SWITCHES || request->hook.type == HOOK_SWITCH_OUT ||
                     request->hook.type == HOOK_CPU_CLOCK;
    *set = (struct set_hook){
        {g_array_new(false, false, sizeof(uint64_t)), machine->repeats, can_pause, !request->pids},
        *request,
        g_hash_table_new(NULL, NULL),
        !request->from_exec};
    for (guint i = 0; request->pids && i < request->pids->len; i++)
        g_hash_table_add(set->heard, GINT_TO_POINTER(g_array_index(request->pids, pid_t, i)));
    for (guint i = 0; i < machine->tasks->len; i++)
        inherit(set, machine->tasks->pdata[i]);
    g_strlcpy(set->filter, request->hook.filter ? request->hook.filter : "", sizeof set->filter);
    for (int i = 0; i <= machine->repeats; i++)
        g_array_append_vals(set->subscription.ids, &(uint64_t){++machine->last_id}, 1);
    g_ptr_array_add(machine->hooks, set);
    struct task *anchored = anchor_bit(set) ? find_task(machine, request->hook.tid) : NULL;
    if (anchored)
        anchored->anchors |= anchor_bit(set);
    g_string_append_printf(machine->requests, "INSERT INTO hook VALUES ('%.*s', %d, %u, %d);",
                           (int)strcspn(request->name, "'"), request->name, request->call_graph,
                           request->stack_bytes, request->pids ? (int)request->pids->len : 0);
    g_autofree char *question = g_strconcat("subscribe ", request->name,
                                            request->hook.user_only ? " in user mode" : "", NULL);
    g_autoptr(GString) answer = machine_answer(&machine->host, question);
    if (answer)
        return &set->subscription;
    feed->class->unsubscribe(feed, &set->subscription);
    g_set_error(error, STALL_ERROR, STALL_ERROR_PERMISSION, "permission denied");
    return NULL;
}

static void machine_enable(G_GNUC_UNUSED struct feed *feed, struct subscription *subscription,
                           bool on)
{
    ((struct set_hook *)subscription)->on = on;
}

static void machine_unsubscribe(struct feed *feed, struct subscription *subscription)
{
    g_array_unref(subscription->ids);
    g_hash_table_unref(((struct set_hook *)subscription)->heard);
    g_ptr_array_remove(machine_of(feed)->hooks, subscription);
}

static int64_t machine_take(struct feed *feed, const struct feed_reader *reader)
{
    struct machine *machine = machine_of(feed);
    int64_t horizon_ns =
        machine->stopped_ns ? machine->stopped_ns : machine->now_ns - machine->lag_ns;
    guint done = 0;
    for (; done < machine->queue->len; done++) {
        struct queued queued = g_array_index(machine->queue, struct queued, done);
        struct record record;
        if (queued.time_ns >= horizon_ns)
            break;
        if (!queued.record)
            reader->gap(reader->data, &queued.gap);
        else if (record_unpack(queued.record, &(size_t){0}, &record))
            reader->record(reader->data, queued.gap.stream, &record);
    }
    if (done > 0)
        g_array_remove_range(machine->queue, 0, done);
    return horizon_ns;
}

static void machine_stop(struct feed *feed, int64_t end_ns)
{
    machine_of(feed)->stopped_ns = end_ns;
    for (guint i = 0; i < machine_of(feed)->hooks->len; i++)
        g_assert_false(((struct set_hook *)machine_of(feed)->hooks->pdata[i])->on);
}

static bool machine_misses_a_cpu(struct feed *feed)
{
    return machine_of(feed)->misses_a_cpu;
}

static void machine_learn(G_GNUC_UNUSED struct feed *feed, G_GNUC_UNUSED pid_t tid,
                          G_GNUC_UNUSED uint64_t entry_sp)
{
}

static bool machine_offers(struct feed *feed, const struct hook *hook, GError **error)
{
    bool needs_bpf = hook->type == HOOK_UPROBES || hook->type == HOOK_ANCHOR;
    return (hook->type != HOOK_PROGRAM && (!needs_bpf || g_str_equal(feed->engine, "bpf"))) ||
           stall_fail(error, STALL_ERROR_UNSUPPORTED, "that needs the bpf engine");
}

static void machine_follow(G_GNUC_UNUSED struct feed *feed, G_GNUC_UNUSED pid_t pid)
{
}

static void machine_close_feed(struct feed *feed)
{
    g_assert_cmpuint(machine_of(feed)->hooks->len, ==, 0);
    feed->class = NULL;
}

static void clear_queued(void *queued)
{
    if (((struct queued *)queued)->record)
        g_string_free(((struct queued *)queued)->record, true);
}

// `lines` and `requests` are borrowed. The clock stands at time 0, and what comes by then has
// happened.
static void machine_init(struct machine *machine, const char *program, pid_t root, GArray *lines,
                         GString *requests)
{
    static const struct feed_class class = {
        machine_subscribe, machine_enable,          machine_unsubscribe, machine_take,
        machine_stop,      machine_misses_a_cpu,    machine_learn,       machine_close_feed,
        machine_offers,    .follow = machine_follow};
    *machine = (struct machine){{machine_answer},
                                {&class, "perf", -1},
                                program,
                                root,
                                .lag_ns = 500 * NS_PER_US,
                                .lines = lines,
                                .requests = requests,
                                .tasks = g_ptr_array_new_with_free_func(g_free),
                                .hooks = g_ptr_array_new_with_free_func(g_free),
                                .uprobes = g_ptr_array_new_with_free_func(g_free),
                                .rules = g_ptr_array_new(),
                                .queue = g_array_new(false, false, sizeof(struct queued)),
                                .writes = g_string_new(NULL)};
    g_array_set_clear_func(machine->queue, clear_queued);
    machine_advance(machine, ORIGIN_NS);
}

static void machine_clear(struct machine *machine)
{
    g_assert_null(machine->feed.class);
    g_ptr_array_unref(machine->tasks);
    g_ptr_array_unref(machine->hooks);
    g_ptr_array_unref(machine->uprobes);
    g_ptr_array_unref(machine->rules);
    g_array_unref(machine->queue);
    g_string_free(machine->writes, true);
}
