// Each call of the evaluator runs a group of Python frames, which takes its place in the stack.
// Since 3.11 a group has a record on the C stack, whose address shows the call. Before that a group
// is one frame, and the evaluator is known by its symbol.
#include "profiler/runtimes/cpython/python_frames.h"

#include "profiler/runtimes/client.h"
#include "profiler/runtimes/cpython/code_objects.h"

#define CODE_LIMIT 32768 // after that it starts afresh

struct python {
    pid_t pid;
    struct python_version version;
    enum python_outcome outcome;
    struct binary_symbol evaluator[2]; // and its cold part
    GHashTable *codes;                 // struct code_object, by address and mark
    struct source_function nameless;
};

static void *python_open(pid_t pid, const GArray *symbols)
{
    struct python *self = g_new(struct python, 1);
    *self = (struct python){
        pid,
        .evaluator = {reader_symbol(symbols, "_PyEval_EvalFrameDefault"),
                      reader_symbol(symbols, "_PyEval_EvalFrameDefault.cold*")},
        .codes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)code_object_free),
        .nameless = {"[python]", g_strdup("[python]")}};
    self->outcome = python_version_read(&self->version, pid, symbols);
    return self;
}

static void python_free(void *data)
{
    struct python *self = data;
    g_hash_table_unref(self->codes);
    source_function_clear(&self->nameless);
    g_free(self);
}

static const char *python_obstacle(const void *data)
{
    const struct python *self = data;
    if (self->outcome == PYTHON_UNKNOWN)
        return "this version of CPython is not known: 3.9 to 3.14 are";
    return self->outcome == PYTHON_UNREADABLE ? READER_UNREADABLE : NULL;
}

const struct python_layout *python_frames_layout(void *reader)
{
    const struct python *self = reader;
    return self->outcome == PYTHON_KNOWN ? &self->version.layout : NULL;
}

bool python_frames_head(const struct capture *capture, struct python_head *head)
{
    if (capture->interpreted_bytes < sizeof *head)
        return false;
    memcpy(head, capture->interpreted, sizeof *head);
    return head->count <= (capture->interpreted_bytes - sizeof *head) / sizeof(struct python_frame);
}

struct merge {
    struct python *python;
    struct translation *translation;
    struct python_head head;
    size_t native, frame; // the next of each
};

static struct python_frame frame_at(const struct merge *merge, size_t index)
{
    struct python_frame frame;
    memcpy(&frame,
           merge->translation->capture->interpreted + sizeof merge->head + index * sizeof frame,
           sizeof frame);
    return frame;
}

static bool is_shim(const struct python *self, const struct python_frame *frame)
{
    return self->version.layout.shim_owner && frame->owner >= self->version.layout.shim_owner;
}

static void add_frame(const struct merge *merge, const struct python_frame *frame)
{
    struct python *self = merge->python;
    void *key = GSIZE_TO_POINTER(frame->code ^ (uint64_t)frame->mark << 40);
    struct code_object *code = g_hash_table_lookup(self->codes, key);
    if (!code && (code = code_object_read(&self->version, self->pid, frame)))
        g_hash_table_insert(self->codes, key, code);
    if (!code) {
        merge->translation->torn++;
        translation_add(merge->translation, &self->nameless, 0);
    } else if (!code->is_hidden) {
        translation_add(merge->translation, &code->function,
                        code_object_line(code, &self->version, self->pid, frame));
    }
}

// Returns the end of the next group, and sets the address of its record; 0 if it has none.
static size_t find_group(struct merge *merge, uint64_t *record)
{
    const struct python_version *version = &merge->python->version;
    *record = version->evaluation_previous ? merge->head.evaluation : 0;
    uint64_t previous = UINT64_MAX; // one beyond the copy is in none of its frames
    capture_word(merge->translation->capture, *record + version->evaluation_previous, &previous);
    merge->head.evaluation = previous;
    for (size_t i = merge->frame; i < merge->head.count; i++) {
        struct python_frame frame = frame_at(merge, i);
        if (is_shim(merge->python, &frame))
            *record = frame.code;
        if (is_shim(merge->python, &frame) || !version->layout.frame_owner ||
            (version->evaluation_previous && frame.owner))
            return i + 1;
    }
    return merge->head.count;
}

static bool is_evaluator(const struct merge *merge, size_t index, uint64_t record)
{
    const struct translation *translation = merge->translation;
    const struct trace_frame *frame = &translation->frames[index];
    if (record)
        return frame->sp <= record && index + 1 < translation->count && record < frame[1].sp;
    const struct binary_symbol *parts = merge->python->evaluator;
    uint64_t pc = frame->pc - frame->is_return;
    return pc - parts[0].address < parts[0].size || pc - parts[1].address < parts[1].size;
}

// Where the native frames run out, the remaining groups follow them.
static void merge_group(struct merge *merge)
{
    struct translation *translation = merge->translation;
    uint64_t record;
    size_t end = find_group(merge, &record), evaluator = merge->native;
    while (evaluator < translation->count && !is_evaluator(merge, evaluator, record))
        evaluator++;
    // A coroutine library may keep a record elsewhere, and a stripped evaluator has unknown parts.
    bool is_lost =
        evaluator == translation->count && translation->mark == STACK_WHOLE && merge->frame > 0;
    for (; !is_lost && merge->native < evaluator; merge->native++)
        translation_keep(translation, merge->native);
    merge->native += !is_lost && evaluator < translation->count;
    for (; merge->frame < end; merge->frame++) {
        struct python_frame frame = frame_at(merge, merge->frame);
        if (!is_shim(merge->python, &frame))
            add_frame(merge, &frame);
    }
}

// As the evaluator is entered, the thread points to a record that is not yet filled in. What was
// there before leads nowhere, or in a circle.
static bool is_sound(struct merge merge)
{
    uint64_t last = 0, record;
    while (merge.frame < merge.head.count) {
        merge.frame = find_group(&merge, &record);
        if (record && record != UINT64_MAX && record <= last)
            return false;
        last = MAX(last, record);
    }
    return merge.head.is_whole || merge.head.count == PYTHON_FRAME_LIMIT;
}

static void python_translate(void *data, struct translation *translation)
{
    struct merge merge = {data, translation};
    if (g_hash_table_size(merge.python->codes) > CODE_LIMIT)
        g_hash_table_remove_all(merge.python->codes);
    if (merge.python->outcome != PYTHON_KNOWN ||
        !python_frames_head(translation->capture, &merge.head))
        merge.head = (struct python_head){.is_whole = true};
    if (!is_sound(merge)) {
        merge.head = (struct python_head){.is_whole = true};
        translation->mark = translation->mark == STACK_CUT ? STACK_CUT : STACK_GUESSED;
        translation->torn++;
    }
    while (merge.frame < merge.head.count)
        merge_group(&merge);
    if (!merge.head.is_whole)
        translation->mark = STACK_CUT;
    for (; merge.native < translation->count && (merge.head.is_whole || !merge.frame);
         merge.native++)
        translation_keep(translation, merge.native);
}

const struct frame_reader python_reader = {python_symbols,   python_open,     NULL,
                                           python_translate, python_obstacle, python_free};
