#include "profiler/host/remote.h"
#include "profiler/stacks/files.h"
#include "profiler/stacks/names/jit.h"
#include "profiler/stacks/names/names.h"
#include "profiler/stacks/names/perf_map.h"
#include "profiler/stacks/space.h"
#include "profiler/stacks/unwind.h"
#include "profiler/stacks/unwind_dwarf.h"
#include "profiler/stacks/walk.h"

#include <linux/perf_event.h>
#include <unistd.h>

#define KERNEL_FRAME_LIMIT 256
#define USER_FRAME_LIMIT 4096  // the largest copy, of the smallest frames
#define COPY_BYTES_LIMIT 65536 // the kernel copies no more of a stack
#define PAGE_BYTES_LEAST 4096
#define MEND_PERIOD_NS 2000000
// A process's stacks through JIT code are in doubt while over this share of about so many of the
// last ones broke off there.
#define JIT_BREAKAGE_LIMIT 0.05
#define JIT_MEMORY 256

// Not by address, so that a replay visits them in the same order.
static guint hash_space(const void *space)
{
    return ((const struct space *)space)->process_id;
}

struct stacks *stacks_new(struct writer *writer, struct dictionary *dictionary,
                          enum call_graph call_graph)
{
    struct stacks *stacks = g_new(struct stacks, 1);
    *stacks = (struct stacks){
        .dictionary = dictionary,
        .call_graph = call_graph,
        .spaces = g_hash_table_new(hash_space, NULL),
        .files = files_new(),
        .names = names_new(writer, dictionary),
        .dwarf = unwind_dwarf_new(false),
        .kernel = code_new(CODE_KERNEL, "[kernel]", NULL),
        .probe = code_new(CODE_PROBE, "[uprobes]", NULL),
        .kernel_made = perf_map_new(),
        .frames = g_new(struct trace_frame, KERNEL_FRAME_LIMIT + USER_FRAME_LIMIT),
        .frame_ids = g_new(uint32_t, KERNEL_FRAME_LIMIT + USER_FRAME_LIMIT),
        .translated = g_array_new(false, false, sizeof(struct source_frame)),
        .epoch = 1,
    };
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    g_assert(g_hash_table_size(stacks->spaces) == 0);
    g_hash_table_unref(stacks->spaces);
    names_free(stacks->names);
    files_free(stacks->files);
    unwind_dwarf_free(stacks->dwarf);
    code_unref(stacks->kernel);
    code_unref(stacks->probe);
    perf_map_free(stacks->kernel_made);
    g_free(stacks->frames);
    g_free(stacks->frame_ids);
    g_array_unref(stacks->translated);
    g_free(stacks);
}

static size_t add_kernel_frames(struct stacks *stacks, const struct capture *capture)
{
    size_t count = 0;
    bool in_kernel = false;
    size_t length =
        capture->chain && stacks->call_graph != CALL_GRAPH_NONE ? capture->chain_length : 0;
    for (size_t i = 0; i < length && count < KERNEL_FRAME_LIMIT; i++) {
        uint64_t pc = capture->chain[i];
        if (pc == (uint64_t)PERF_CONTEXT_USER)
            break;
        if (pc >= (uint64_t)PERF_CONTEXT_MAX) {
            in_kernel = pc == (uint64_t)PERF_CONTEXT_KERNEL;
        } else if (in_kernel && (int64_t)pc < 0) { // a probe's chain may begin with a user address
            stacks->frames[count] = (struct trace_frame){.pc = pc, .is_return = count > 0};
            count++;
        }
    }
    if (count == 0 && capture->in_kernel && (int64_t)capture->ip < 0)
        stacks->frames[count++] = (struct trace_frame){capture->ip};
    return count;
}

// The kernel's copy ends at the first page that the thread has never touched, as within a large
// buffer. Reading such pages maps the shared page of zeros there, and later copies are whole. The
// target cannot tell.
static void mend_stack(struct space *space, const struct capture *capture, uint64_t missing)
{
    uint64_t page = sysconf(_SC_PAGESIZE), sp = capture->registers.value[arch.sp];
    uint64_t end = sp + capture->stack_bytes;
    if (!capture->stack || end % page != 0 || missing <= end || missing - sp > COPY_BYTES_LIMIT ||
        capture->time_ns - space->mended_ns < MEND_PERIOD_NS)
        return;
    space->mended_ns = capture->time_ns;
    struct iovec pages[COPY_BYTES_LIMIT / PAGE_BYTES_LEAST];
    char bytes[G_N_ELEMENTS(pages)];
    size_t count = 0;
    for (uint64_t at = end; at < missing && count < G_N_ELEMENTS(pages); at += page)
        pages[count++] = (struct iovec){(void *)at, 1};
    remote_gather(capture->tid, pages, count, bytes);
}

// Where some JIT code uses the frame pointer for other ends, as the JVM's does by default, the rest
// leaves it alone, and it leads past callers without a sign.
static void weigh_jit(struct space *space, struct unwinding *user)
{
    space->jit_breakage += ((float)(user->jit == JIT_BROKE) - space->jit_breakage) / JIT_MEMORY;
    if (user->mark == STACK_WHOLE && space->jit_breakage > JIT_BREAKAGE_LIMIT)
        user->mark = STACK_GUESSED;
}

static uint32_t intern_frame(struct stacks *stacks, struct space *space, struct code *code,
                             uint64_t address)
{
    if (!code)
        return names_frame(stacks->names, NULL, 0);
    const char *made = code == stacks->kernel ? perf_map_find(stacks->kernel_made, address) : NULL;
    if (made)
        return names_passing_frame(stacks->names, code, made);
    struct site *site = code_site(code, address);
    if (!site->frame_id)
        site->frame_id = code->kind == CODE_JIT ? jit_frame(space->jit, address)
                                                : names_frame(stacks->names, code, address);
    return site->frame_id;
}

static inline uint32_t id_of_native(struct stacks *stacks, struct space *space,
                                    const struct trace_frame *frame, struct code *code)
{
    return G_LIKELY(frame->frame_id) ? frame->frame_id
                                     : intern_frame(stacks, space, code, frame_address(frame));
}

static inline uint32_t id_in_user_mode(struct stacks *stacks, struct space *space,
                                       const struct trace_frame *frame)
{
    return id_of_native(stacks, space, frame, frame->mapping ? mapping_code(frame->mapping) : NULL);
}

static uint32_t id_of_source(struct stacks *stacks, const struct source_frame *frame)
{
    struct dictionary *dictionary = stacks->dictionary;
    struct source_function *function = frame->function;
    if (function->epoch != stacks->epoch) {
        function->epoch = stacks->epoch;
        function->module_id = dictionary_module(dictionary, MODULE_JIT, function->module, NULL, 0);
        function->symbol_id =
            dictionary_symbol(dictionary, function->module_id, function->name, function->raw_name);
        function->file_id = function->file ? dictionary_source_file(dictionary, function->file) : 0;
    }
    return dictionary_source_frame(dictionary, function->module_id, function->symbol_id,
                                   function->file_id, frame->line);
}

// Writes the ids of the user-mode frames, and returns how many there are.
static size_t name_user_frames(struct stacks *stacks, struct space *space,
                               const struct capture *capture, struct unwinding *user, uint32_t *ids)
{
    if (!space->reader || user->count == 0) {
        for (size_t i = 0; i < user->count; i++)
            ids[i] = id_in_user_mode(stacks, space, &user->frames[i]);
        return user->count;
    }
    struct translation translation = {capture, user->frames, user->count, user->mark,
                                      g_array_set_size(stacks->translated, 0)};
    space->reader->translate(space->reader_self, &translation);
    space->torn_frames += translation.torn;
    size_t count = MIN(translation.result->len, user->limit);
    user->mark = count < translation.result->len ? STACK_CUT : translation.mark;
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame =
            &g_array_index(translation.result, struct source_frame, i);
        ids[i] = frame->function ? id_of_source(stacks, frame)
                                 : id_in_user_mode(stacks, space, frame->native);
    }
    return count;
}

const struct trace *stacks_trace(struct stacks *stacks, struct space *space,
                                 const struct capture *capture)
{
    if (space->review)
        space->review(space->review_data, capture->time_ns);
    if (space->jit)
        jit_advance(space->jit, capture->time_ns);
    size_t first_user = add_kernel_frames(stacks, capture);
    bool leaf_only = stacks->call_graph == CALL_GRAPH_NONE;
    struct unwinding user = {stacks->frames + first_user, leaf_only ? 1 : USER_FRAME_LIMIT};
    // A thread that is exiting has no user mode any more.
    if (capture->registers.known & REGISTER_BIT(arch.pc) || !capture->in_kernel)
        unwind(stacks->dwarf, space, capture, &user);
    if (user.jit != JIT_ABSENT)
        weigh_jit(space, &user);
    if (user.missing && stacks->call_graph != CALL_GRAPH_FP)
        mend_stack(space, capture, user.missing);

    for (size_t i = 0; i < first_user; i++)
        stacks->frame_ids[i] = id_of_native(stacks, space, &stacks->frames[i], stacks->kernel);
    size_t count = first_user +
                   name_user_frames(stacks, space, capture, &user, stacks->frame_ids + first_user);
    enum stack_mark mark = leaf_only ? STACK_WHOLE : user.mark; // no more was asked for
    stacks->trace = (struct trace){
        .stack_id = dictionary_stack(stacks->dictionary, stacks->frame_ids, count, mark),
        .mark = mark,
        .frames = stacks->frames,
        .count = first_user + user.count,
        .first_user = first_user,
        .entry_sp = user.entry_sp,
    };
    return &stacks->trace;
}

uint32_t stacks_callers(struct stacks *stacks, struct space *space, size_t first)
{
    const struct trace_frame *frame = &stacks->frames[first];
    uint64_t entry = first < stacks->trace.count ? trace_frame_function(frame) : 0;
    if (entry)
        stacks->frame_ids[first] =
            intern_frame(stacks, space, mapping_code(frame->mapping), entry - frame->mapping->bias);
    return dictionary_stack(stacks->dictionary, stacks->frame_ids + first,
                            stacks->trace.count - first, stacks->trace.mark);
}

void stacks_flush(struct stacks *stacks, bool last)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, stacks->spaces);
    for (struct space *space; g_hash_table_iter_next(&each, (void **)&space, NULL);) {
        if (space->jit)
            jit_flush(space->jit, last);
        space_prune(space);
    }
    names_flush(stacks->names, last);
    files_sweep(stacks->files, false);
}

void stacks_name_kernel_code(struct stacks *stacks, uint64_t start, uint64_t size, const char *name)
{
    if (size > 0 && size <= UINT64_MAX - start)
        perf_map_add(stacks->kernel_made, start, start + size, name, &(struct perf_map_change){0});
}

void stacks_forget(struct stacks *stacks)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, stacks->spaces);
    for (struct space *space; g_hash_table_iter_next(&each, (void **)&space, NULL);)
        if (space->jit)
            jit_forget(space->jit);
    stacks->epoch++;
    names_forget(stacks->names);
    files_sweep(stacks->files, true);
    files_forget(stacks->files);
    code_forget(stacks->kernel);
    code_forget(stacks->probe);
}
