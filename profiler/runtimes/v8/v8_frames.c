// Names the JavaScript functions that V8 interprets, or has compiled without optimizing them. Their
// code does not lead to them, but their frames hold both the closure and its bytecode. Either may
// have been freed by the time that we look, so a name takes the two to agree.
#include "profiler/runtimes/v8/v8_frames.h"

#include "profiler/runtimes/client.h"

#define WORD 8
#define TRUST_NS NS_PER_S
#define MEMORY_LIMIT 65536 // functions and sites; after that it starts afresh

// In bytes from the frame pointer.
enum { FRAME_CONTEXT = -1 * WORD, FRAME_CLOSURE = -2 * WORD, FRAME_BYTECODE = -4 * WORD };

struct script_function {
    struct source_function function;
    uint64_t shared, closure; // V8's SharedFunctionInfo, and the closure that last led to it
    uint64_t scope;           // of that, which tells it from a successor
    int64_t checked_ns;
};

// What the frames that return to one address have turned out to be.
struct site {
    uint64_t bytecode;    // of the last that was named, or 0
    bool is_interpreter;  // several functions' have been
    int64_t optimized_ns; // when one last had no bytecode; or 0
};

struct v8_frames {
    struct v8_heap *heap;
    GHashTable *functions; // struct script_function, by bytecode
    GHashTable *sites;     // by address
    GPtrArray *all;        // every struct script_function, since a stack may hold a replaced one
};

static void function_free(void *function)
{
    source_function_clear(function);
    g_free(function);
}

static void *v8_open(pid_t pid, const GArray *symbols)
{
    const struct v8_frames self = {v8_heap_new(pid, symbols), g_hash_table_new(NULL, NULL),
                                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   g_ptr_array_new_with_free_func(function_free)};
    return g_memdup2(&self, sizeof self);
}

static void v8_free(void *data)
{
    struct v8_frames *self = data;
    v8_heap_free(self->heap);
    g_hash_table_unref(self->functions);
    g_hash_table_unref(self->sites);
    g_ptr_array_unref(self->all);
    g_free(self);
}

static const char *v8_obstacle(const void *self)
{
    return v8_heap_obstacle(((const struct v8_frames *)self)->heap);
}

struct v8_heap *v8_frames_heap(void *reader)
{
    struct v8_heap *heap = ((struct v8_frames *)reader)->heap;
    return v8_heap_obstacle(heap) ? NULL : heap;
}

// NULL unless it was seen before, and is still there.
static struct script_function *recall(struct v8_frames *self, uint64_t bytecode, int64_t time_ns)
{
    struct script_function *known =
        g_hash_table_lookup(self->functions, GSIZE_TO_POINTER(bytecode));
    if (!known || time_ns - known->checked_ns < TRUST_NS)
        return known;
    if (v8_heap_scope_if_runs(self->heap, known->shared, bytecode) != known->scope) {
        g_hash_table_remove(self->functions, GSIZE_TO_POINTER(bytecode));
        return NULL;
    }
    known->checked_ns = time_ns;
    return known;
}

// The function of a closure, if it runs that bytecode.
static struct script_function *confirm(struct v8_frames *self, struct script_function *known,
                                       uint64_t closure, uint64_t bytecode, int64_t time_ns)
{
    if (known && known->closure == closure)
        return known;
    uint64_t shared = v8_heap_shared(self->heap, closure);
    if (known && known->shared == shared) {
        known->closure = closure;
        return known;
    }
    uint64_t scope = v8_heap_scope_if_runs(self->heap, shared, bytecode);
    char *name = scope ? v8_heap_shared_name(self->heap, shared) : NULL;
    if (!name)
        return NULL;
    const struct script_function function = {{"[jit]", name}, shared, closure, scope, time_ns};
    known = g_memdup2(&function, sizeof function);
    g_ptr_array_add(self->all, known);
    g_hash_table_insert(self->functions, GSIZE_TO_POINTER(bytecode), known);
    return known;
}

static struct site *site_at(struct v8_frames *self, uint64_t pc)
{
    struct site *site = g_hash_table_lookup(self->sites, GSIZE_TO_POINTER(pc));
    if (!site)
        g_hash_table_insert(self->sites, GSIZE_TO_POINTER(pc), site = g_new0(struct site, 1));
    return site;
}

// An optimized frame has anything in that slot, even bytecode that an earlier call left there. So
// the bytecode alone is believed only where a call returns to code that is known to keep it.
static struct script_function *function_of(struct v8_frames *self, struct translation *translation,
                                           const struct trace_frame *frame)
{
    const struct capture *capture = translation->capture;
    int64_t time_ns = capture->time_ns;
    uint64_t context, closure, bytecode;
    if (frame->fp + FRAME_BYTECODE < frame->sp ||
        !capture_word(capture, frame->fp + FRAME_CONTEXT, &context) || !v8_is_object(context) ||
        !capture_word(capture, frame->fp + FRAME_CLOSURE, &closure) || !v8_is_object(closure) ||
        !capture_word(capture, frame->fp + FRAME_BYTECODE, &bytecode) || !v8_is_object(bytecode))
        return NULL;
    struct site *site = site_at(self, frame->pc);
    struct script_function *known = recall(self, bytecode, time_ns);
    if (known && (site->bytecode == bytecode || (site->is_interpreter && frame->is_return)))
        return known;
    if (!known && !site->bytecode && site->optimized_ns && time_ns - site->optimized_ns < TRUST_NS)
        return NULL;
    struct script_function *function = confirm(self, known, closure, bytecode, time_ns);
    if (function) {
        site->is_interpreter |= site->bytecode && site->bytecode != bytecode;
        site->bytecode = bytecode;
    } else if (site->is_interpreter) {
        translation->torn += frame->is_return;
    } else if (!known && !v8_heap_is_bytecode(self->heap, bytecode)) {
        site->optimized_ns = time_ns;
    }
    return function;
}

// Code with no frame of its own runs on its caller's frame pointer. The function is that of the
// outermost frame that has it.
static void v8_translate(void *data, struct translation *translation)
{
    struct v8_frames *self = data;
    if (self->all->len + g_hash_table_size(self->sites) > MEMORY_LIMIT) {
        g_hash_table_remove_all(self->functions);
        g_hash_table_remove_all(self->sites);
        g_ptr_array_set_size(self->all, 0);
    }
    bool is_known = !v8_obstacle(self);
    for (size_t i = 0; i < translation->count; i++) {
        const struct trace_frame *frame = &translation->frames[i];
        bool owns_fp = frame->fp && (i + 1 == translation->count || frame[1].fp != frame->fp);
        struct script_function *function =
            is_known && owns_fp ? function_of(self, translation, frame) : NULL;
        // A handler of one bytecode runs in its function's frame, and has a name of its own.
        if (!function || (!frame->is_return && frame->mapping && frame->mapping->binary))
            translation_keep(translation, i);
        if (function)
            translation_add(translation, &function->function, 0);
    }
}

static const char *const symbols[] = {"v8dbg_*", NULL};

const struct frame_reader v8_reader = {
    symbols, v8_open, NULL, v8_translate, v8_obstacle, v8_free, .has_builtins = true};
