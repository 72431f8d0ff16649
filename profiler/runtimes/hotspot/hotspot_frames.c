// Walks and names the frames of a HotSpot JVM, which keeps no frame pointer in compiled code. All
// that varies from call to call is in the copy of the stack. What is read from the process later
// only describes code.
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/hotspot/code_cache.h"
#include "profiler/runtimes/hotspot/machine.h"

#define WORD 8
#define FRAME_ALIGNMENT 16
#define RETRY_NS (50 * NS_PER_MS)
#define MEMORY_LIMIT 150000 // places, blobs and methods; after that it starts afresh
#define STUB_PUSHES_LIMIT 6
#define STUB_FRAME_BYTES_LIMIT 4096

struct hotspot {
    const GArray *symbols;
    struct vm_layout layout;
    enum vm_outcome outcome;
    int64_t tried_ns;
    char *obstacle;
    struct methods *methods; // NULL until the layout is known, as is the next
    struct code_cache *cache;
    bool keeps_fp; // as under -XX:+PreserveFramePointer
};

static void *hotspot_open(pid_t pid, const GArray *symbols)
{
    const struct hotspot self = {symbols, {pid}, VM_STARTING, -RETRY_NS};
    return g_memdup2(&self, sizeof self);
}

static void forget(struct hotspot *self)
{
    g_clear_pointer(&self->cache, code_cache_free);
    g_clear_pointer(&self->methods, methods_free);
}

static void hotspot_free(void *self)
{
    forget(self);
    g_free(((struct hotspot *)self)->obstacle);
    g_free(self);
}

static bool is_ready(struct hotspot *self, int64_t time_ns)
{
    if (self->outcome == VM_STARTING && time_ns - self->tried_ns >= RETRY_NS) {
        self->tried_ns = time_ns;
        self->outcome = vm_layout_read(&self->layout, self->layout.pid, self->symbols);
        if (self->outcome == VM_UNKNOWN)
            self->obstacle = g_strdup_printf("this version of HotSpot (%d) is not known. To name "
                                             "compiled methods, run `jcmd PID "
                                             "Compiler.perfmap` while recording",
                                             self->layout.version);
    }
    if (self->outcome == VM_READ && !self->cache) {
        self->methods = methods_new(&self->layout);
        self->cache = code_cache_new(&self->layout, self->methods);
    }
    return self->cache;
}

static const char *hotspot_obstacle(const void *data)
{
    const struct hotspot *self = data;
    return self->outcome == VM_UNREADABLE ? READER_UNREADABLE : self->obstacle;
}

// One step out of one frame.
struct departure {
    struct hotspot *hotspot;
    const struct capture *capture;
    struct frame_state *frame;
};

static bool is_deopt(const struct blob *blob, uint64_t pc)
{
    return blob->kind == BLOB_METHOD && (pc == blob->deopts[0] || pc == blob->deopts[1]);
}

// The interpreter pushes a return address and jumps.
static bool is_return_address(const struct departure *step, uint64_t pc)
{
    struct code_cache *cache = step->hotspot->cache;
    const struct place *place = code_cache_holds(cache, pc)
                                    ? code_cache_find(cache, pc, true, step->capture->time_ns)
                                    : NULL;
    return place && (place->follows_call || place->blob->kind == BLOB_INTERPRETER ||
                     is_deopt(place->blob, pc));
}

// Takes the frame to end at `end`, with the return address last, and before that the caller's frame
// pointer if it was `saved`. Generated code is called only by generated code.
static bool leave(const struct departure *step, uint64_t end, bool saved)
{
    struct frame_state caller = {.sp = end, .fp = step->frame->fp};
    if (end <= step->frame->sp || !capture_word(step->capture, end - WORD, &caller.pc) ||
        (saved && !capture_word(step->capture, end - 2 * WORD, &caller.fp)) ||
        !is_return_address(step, caller.pc))
        return false;
    *step->frame = caller;
    return true;
}

// Past the end of the copy, the kernel's chain leads on if every frame has a frame pointer.
static enum reader_step give_up(const struct departure *step)
{
    uint64_t word;
    return step->hotspot->keeps_fp && step->frame->fp > step->frame->sp &&
                   !capture_word(step->capture, step->frame->fp + WORD, &word)
               ? READER_DECLINES
               : READER_FAILED;
}

static enum reader_step leave_method(const struct departure *step, const struct place *place)
{
    const struct frame_state *frame = step->frame;
    int64_t bytes = frame->is_return ? place->blob->frame_bytes : place->used_bytes;
    bool saved = frame->is_return || !place->has_callers_fp;
    bool is_complete = saved && bytes == place->blob->frame_bytes;
    uint64_t end = frame->sp + bytes;
    // A frame ends on a boundary. If this one seems not to, either the method has given it up to
    // jump to a stub, or an intrinsic has pushed a word, as String.compareTo does while it runs.
    if (is_complete && !frame->is_return && end % FRAME_ALIGNMENT) {
        if (leave(step, frame->sp + WORD, false))
            return READER_STEPPED;
        end += WORD;
    }
    if (is_complete && frame->fp)
        step->hotspot->keeps_fp = frame->fp == end - 2 * WORD;
    return leave(step, end, saved) ? READER_STEPPED : give_up(step);
}

static uint64_t register_of(const struct capture *capture, int number)
{
    return capture->registers.known & REGISTER_BIT(number) ? capture->registers.value[number] : 0;
}

// Whether the frame pointer is that of a whole interpreted frame, and no other frame lies between.
// While a method is entered or left it is still that of the last interpreted caller.
static bool owns_fp(const struct capture *capture, const struct frame_state *frame)
{
    uint64_t last_sp;
    if (frame->fp <= frame->sp || frame->fp + interpreter_frame.lowest < frame->sp)
        return false;
    if (frame->is_return || !capture_word(capture, frame->fp + interpreter_frame.last_sp, &last_sp))
        return frame->is_return;
    if ((int64_t)last_sp < 0) // since JDK 22 it is in words from the frame pointer
        last_sp = frame->fp + last_sp * WORD;
    return last_sp <= frame->sp + 2 * WORD ||
           last_sp == register_of(capture, interpreter_frame.callers_sp_register);
}

// An interpreted method that compiled code has called, and that has no frame yet.
static bool leave_entry(const struct departure *step)
{
    struct frame_state caller = {
        .sp = register_of(step->capture, interpreter_frame.callers_sp_register),
        .fp = step->frame->fp};
    if (!capture_word(step->capture, step->frame->sp, &caller.pc) ||
        !is_return_address(step, caller.pc))
        caller.pc = register_of(step->capture, interpreter_frame.return_register);
    if (caller.sp - step->frame->sp > STUB_FRAME_BYTES_LIMIT || !is_return_address(step, caller.pc))
        return false;
    *step->frame = caller;
    return true;
}

static enum reader_step leave_interpreter(const struct departure *step)
{
    struct frame_state *frame = step->frame;
    uint64_t fp = frame->fp, callers_sp;
    if (!fp)
        return READER_NEEDS_FP;
    bool is_building = !frame->is_return && fp - frame->sp < (uint64_t)-interpreter_frame.lowest;
    if (!is_building && !owns_fp(step->capture, frame))
        return !frame->is_return && leave_entry(step) ? READER_STEPPED : give_up(step);
    if (!capture_word(step->capture, fp + interpreter_frame.callers_sp, &callers_sp))
        callers_sp =
            is_building ? register_of(step->capture, interpreter_frame.callers_sp_register) : 0;
    if (callers_sp <= fp || !leave(step, fp + 2 * WORD, true))
        return give_up(step);
    frame->sp = callers_sp; // the callee's locals had extended the caller's frame
    return READER_STEPPED;
}

// A stub may have no frame, one of a fixed size, a few saved registers, or a frame pointer.
static enum reader_step leave_stub(const struct departure *step, const struct blob *blob)
{
    const struct frame_state frame = *step->frame;
    if ((!frame.is_return && leave(step, frame.sp + WORD, false)) ||
        (blob->frame_bytes > 0 && leave(step, frame.sp + blob->frame_bytes, true)))
        return READER_STEPPED;
    for (uint64_t slot = frame.sp + WORD;
         !frame.is_return && slot <= frame.sp + STUB_PUSHES_LIMIT * WORD && slot != frame.fp + WORD;
         slot += WORD)
        if (leave(step, slot + WORD, false))
            return READER_STEPPED;
    if (!frame.fp)
        return READER_NEEDS_FP;
    // The barrier at a method's entry pushes a mark before the frame pointer.
    uint64_t mark, callers_fp;
    if (capture_word(step->capture, frame.fp + WORD, &mark) && mark == UINT64_MAX &&
        capture_word(step->capture, frame.fp, &callers_fp) &&
        leave(step, frame.fp + 3 * WORD, false)) {
        step->frame->fp = callers_fp;
        return READER_STEPPED;
    }
    // The stub by which the JVM itself calls Java code is left in this way too.
    return frame.is_return || frame.fp - frame.sp < STUB_FRAME_BYTES_LIMIT ? READER_DECLINES
                                                                           : READER_FAILED;
}

static enum reader_step hotspot_step(void *data, const struct capture *capture,
                                     struct frame_state *frame)
{
    struct hotspot *self = data;
    if (!is_ready(self, capture->time_ns) || !code_cache_holds(self->cache, frame->pc))
        return READER_DECLINES;
    const struct departure step = {self, capture, frame};
    const struct place *place =
        code_cache_find(self->cache, frame->pc, frame->is_return, capture->time_ns);
    if (!place)
        return READER_FAILED;
    return place->blob->kind == BLOB_METHOD        ? leave_method(&step, place)
           : place->blob->kind == BLOB_INTERPRETER ? leave_interpreter(&step)
                                                   : leave_stub(&step, place->blob);
}

// A frame's bytecode lies in its method's, which shows both to be what they seem.
static bool add_interpreted(struct hotspot *self, struct translation *translation,
                            const struct trace_frame *frame)
{
    const struct capture *capture = translation->capture;
    uint64_t address, bytecode;
    if (!owns_fp(capture,
                 &(struct frame_state){frame->pc, frame->sp, frame->fp, frame->is_return}) ||
        !capture_word(capture, frame->fp + interpreter_frame.method, &address) ||
        !capture_word(capture, frame->fp + interpreter_frame.bytecode, &bytecode))
        return false;
    struct java_method *method = methods_find(self->methods, address, capture->time_ns);
    if (!method ||
        (method->bytecode_count && bytecode - method->bytecodes >= method->bytecode_count)) {
        translation->torn++;
        return false;
    }
    uint64_t current = register_of(capture, interpreter_frame.bytecode_register);
    if (!frame->is_return && current - method->bytecodes < method->bytecode_count)
        bytecode = current;
    int64_t index = (int64_t)(bytecode - method->bytecodes);
    translation_add(translation, &method->function,
                    method->bytecode_count ? methods_line(self->methods, method, index) : 0);
    return true;
}

static void translate_frame(struct hotspot *self, struct translation *translation, size_t index)
{
    const struct trace_frame *frame = &translation->frames[index];
    const struct capture *capture = translation->capture;
    bool is_code = code_cache_holds(self->cache, frame->pc);
    const struct place *place =
        is_code ? code_cache_find(self->cache, frame->pc, frame->is_return, capture->time_ns)
                : NULL;
    uint64_t pc;
    if (place && frame->is_return && is_deopt(place->blob, frame->pc) &&
        capture_word(capture, frame->sp + place->blob->original_pc, &pc) &&
        pc >= place->blob->start && pc < place->blob->end)
        place = code_cache_find(self->cache, pc, true, capture->time_ns);
    if (!place || (place->blob->kind == BLOB_METHOD && place->count == 0)) {
        translation->torn += is_code;
        translation_keep(translation, index);
    } else if (place->blob->kind == BLOB_METHOD) {
        g_array_append_vals(translation->result, place->frames, place->count);
    } else if (place->blob->kind == BLOB_STUB || !add_interpreted(self, translation, frame)) {
        translation_add(translation, &place->blob->function, 0);
    }
}

static void hotspot_translate(void *data, struct translation *translation)
{
    struct hotspot *self = data;
    if (self->cache && code_cache_count(self->cache) + methods_count(self->methods) > MEMORY_LIMIT)
        forget(self);
    for (size_t i = 0; i < translation->count; i++) {
        const struct mapping *mapping = translation->frames[i].mapping;
        if (!(mapping && mapping->binary) && is_ready(self, translation->capture->time_ns))
            translate_frame(self, translation, i);
        else
            translation_keep(translation, i);
    }
}

const struct frame_reader hotspot_reader = {vm_layout_symbols, hotspot_open,     hotspot_step,
                                            hotspot_translate, hotspot_obstacle, hotspot_free};
