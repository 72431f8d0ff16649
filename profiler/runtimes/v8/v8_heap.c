#include "profiler/runtimes/v8/v8_heap.h"

#include "profiler/host/remote.h"

#define WORD 8
#define PAGE_BYTES 4096
#define SEARCH_BYTES (256 << 10)
#define CODE_LIMIT_BYTES (64 << 20)
#define NAME_LIMIT 1024 // in characters, as is the next
#define SOURCE_LIMIT (16 << 20)
#define LONG_SOURCE (64 << 10) // the lines of a longer one are remembered
#define SCRIPT_LIMIT 256       // for so many scripts
#define STRING_PARTS_LIMIT 64
#define REQUIRED (-1)

// What has been the same in every version that gives the rest.
enum { MAP_TYPE = 12, ARRAY_LENGTH = 8, ARRAY_ITEMS = 16, STREAM_CODE = 8, WRAPPED = 8 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16 };
enum {
    SCOPE_SLOTS = 8,
    SCOPE_LOCAL_COUNT = 2,
    SCOPE_FIXED_SLOTS = 3,
    SCOPE_INLINE_NAMES_LIMIT = 75
};
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
// The bits of a string's type.
enum {
    SEQUENTIAL = 0,
    CONS = 1,
    EXTERNAL = 2,
    THIN = 5,
    SHAPE = 7,
    ONE_BYTE = 8,
    UNCACHED = 16,
    NOT_STRING = 128
};

// Offsets in bytes, indices and types.
struct layout {
    int32_t tagged_bytes;
    int32_t stream_type, code_type, function_type, wrapper_type, scope_type, script_type;
    int32_t instructions, code_stream, code_size, code_data, data_function;
    int32_t function_scope, function_script, scope_locals;
    int32_t bytecode_type, closure_function, function_data;
};

#define FIELD(name) offsetof(struct layout, name)

// The first pattern that matches a symbol gives the value. Up to Node 18 a Code object holds its
// own instructions. Node 20 leaves out most of Code's fields.
static const struct {
    size_t field;
    int32_t otherwise;
    const char *patterns[2];
} constants[] = {
    {FIELD(tagged_bytes), REQUIRED, {"v8dbg_TaggedSize"}},
    {FIELD(stream_type), REQUIRED, {"v8dbg_type_InstructionStream__*", "v8dbg_type_Code__*"}},
    {FIELD(code_type), REQUIRED, {"v8dbg_type_Code__*"}},
    {FIELD(function_type), REQUIRED, {"v8dbg_type_SharedFunctionInfo__*"}},
    {FIELD(wrapper_type), INT32_MAX, {"v8dbg_type_SharedFunctionInfoWrapper__*"}},
    {FIELD(scope_type), REQUIRED, {"v8dbg_type_ScopeInfo__*"}},
    {FIELD(script_type), REQUIRED, {"v8dbg_type_Script__*"}},
    {FIELD(instructions),
     REQUIRED,
     {"v8dbg_class_InstructionStream__instruction_start__*",
      "v8dbg_class_Code__instruction_start__*"}},
    {FIELD(code_stream), 32, {"v8dbg_class_Code__instruction_stream__*"}},
    {FIELD(code_size), 56, {"v8dbg_class_Code__instruction_size__*"}},
    {FIELD(code_data), 8, {"v8dbg_class_Code__deoptimization_data__*"}},
    {FIELD(data_function), 6, {"v8dbg_DeoptimizationData*SharedFunctionInfoIndex"}},
    {FIELD(function_scope), REQUIRED, {"v8dbg_class_SharedFunctionInfo__name_or_scope_info__*"}},
    {FIELD(function_script), REQUIRED, {"v8dbg_class_SharedFunctionInfo__script_*"}},
    {FIELD(scope_locals), REQUIRED, {"v8dbg_scopeinfo_idx_first_vars"}},
    {FIELD(bytecode_type), REQUIRED, {"v8dbg_type_BytecodeArray__*"}},
    {FIELD(closure_function), REQUIRED, {"v8dbg_class_JSFunction__shared__*"}},
    {FIELD(function_data),
     8,
     {"v8dbg_class_SharedFunctionInfo__trusted_function_data__*",
      "v8dbg_class_SharedFunctionInfo__function_data__*"}},
};

struct v8_heap {
    pid_t pid;
    struct layout layout;
    const char *obstacle;
    GHashTable *lines; // where each line of a long script starts, by its length and name
};

static const char *read_layout(pid_t pid, const GArray *symbols, struct layout *layout)
{
    bool is_known = true;
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        int32_t *value = (int32_t *)((char *)layout + constants[i].field);
        const char *const *patterns = constants[i].patterns;
        uint64_t address = reader_symbol(symbols, patterns[0]).address;
        if (!address && patterns[1])
            address = reader_symbol(symbols, patterns[1]).address;
        *value = constants[i].otherwise;
        if (address && !remote_read_memory(pid, address, value, sizeof *value))
            return READER_UNREADABLE;
        is_known &= *value >= 0;
    }
    if (layout->stream_type == layout->code_type)
        layout->code_data = 2 * WORD;
    return is_known && layout->tagged_bytes == WORD
               ? NULL
               : "this build of V8 is not known. To name compiled code, start it with "
                 "--perf-basic-prof";
}

struct v8_heap *v8_heap_new(pid_t pid, const GArray *symbols)
{
    struct v8_heap heap = {pid};
    heap.obstacle = read_layout(pid, symbols, &heap.layout);
    heap.lines =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    return g_memdup2(&heap, sizeof heap);
}

void v8_heap_free(struct v8_heap *heap)
{
    g_hash_table_unref(heap->lines);
    g_free(heap);
}

const char *v8_heap_obstacle(const struct v8_heap *heap)
{
    return heap->obstacle;
}

// Negative if it is none.
static int64_t integer_of(uint64_t word)
{
    return (uint32_t)word == 0 ? (int32_t)(word >> 32) : -1;
}

// All ones, which is neither an object nor an integer, if it cannot be read.
static uint64_t field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    uint64_t word;
    return v8_is_object(object) && remote_read_memory(heap->pid, object - 1 + offset, &word, WORD)
               ? word
               : UINT64_MAX;
}

static int type_of(const struct v8_heap *heap, uint64_t object)
{
    return (uint16_t)field(heap, field(heap, object, 0), MAP_TYPE);
}

static bool describe_code(const struct v8_heap *heap, const uint64_t *header, uint64_t address,
                          struct v8_code *code)
{
    const struct layout *layout = &heap->layout;
    uint64_t stream = address + 1;
    bool is_one = layout->stream_type == layout->code_type;
    if (!v8_is_object(header[0]) || !v8_is_object(header[1]) ||
        type_of(heap, stream) != layout->stream_type)
        return false;
    *code = (struct v8_code){
        .start = address + layout->instructions,
        .description = is_one ? stream : header[STREAM_CODE / WORD],
    };
    for (int i = 0; i < V8_MARKS; i++) {
        code->mark_addresses[i] = address;
        memcpy(code->marks[i], header, sizeof code->marks[i]);
    }
    uint32_t size = field(heap, code->description, layout->code_size);
    code->end = code->start + size;
    return size < CODE_LIMIT_BYTES &&
           (is_one || (type_of(heap, code->description) == layout->code_type &&
                       field(heap, code->description, layout->code_stream) == stream));
}

bool v8_heap_find_code(const struct v8_heap *heap, uint64_t address, struct v8_code *code)
{
    uint64_t words[PAGE_BYTES / WORD + 1] = {0}; // with the first word of the page above
    for (uint64_t page = address - address % PAGE_BYTES; address - page < SEARCH_BYTES;
         page -= PAGE_BYTES) {
        words[PAGE_BYTES / WORD] = words[0];
        if (!remote_read_memory(heap->pid, page, words, PAGE_BYTES))
            return false;
        for (size_t i = MIN(address - page, PAGE_BYTES) / WORD; i-- > 0;)
            if (describe_code(heap, &words[i], page + i * WORD, code))
                return code->start <= address && address < code->end;
    }
    return false;
}

static bool append_characters(const struct v8_heap *heap, uint64_t address, size_t count,
                              bool is_one_byte, GArray *text)
{
    size_t before = text->len;
    g_array_set_size(text, before + count);
    gunichar2 *added = &g_array_index(text, gunichar2, before);
    if (!remote_read_memory(heap->pid, address, added, is_one_byte ? count : 2 * count))
        return false;
    for (size_t i = count; is_one_byte && i-- > 0;)
        added[i] = ((const uint8_t *)added)[i];
    return true;
}

// Its first `limit` characters (gunichar2), or NULL.
static GArray *read_string(const struct v8_heap *heap, uint64_t string, size_t limit)
{
    g_autoptr(GArray) text = g_array_new(true, false, sizeof(gunichar2));
    uint64_t to_read[STRING_PARTS_LIMIT + 1] = {string};
    for (int count = 1, parts = 0; count > 0 && text->len < limit; parts++) {
        uint64_t part = to_read[--count];
        int type = type_of(heap, part), shape = type & SHAPE;
        if (type >= NOT_STRING || parts == STRING_PARTS_LIMIT)
            return NULL;
        if (shape == CONS)
            to_read[count++] = field(heap, part, STRING_SECOND);
        if (shape == CONS || shape == THIN) {
            to_read[count++] = field(heap, part, STRING_FIRST);
            continue;
        }
        uint32_t length = field(heap, part, STRING_LENGTH - 4) >> 32;
        uint64_t characters = shape == SEQUENTIAL ? part - 1 + STRING_FIRST
                              : shape == EXTERNAL && !(type & UNCACHED)
                                  ? field(heap, part, STRING_SECOND)
                                  : 0;
        if (length && !append_characters(heap, characters, MIN(length, limit - text->len),
                                         type & ONE_BYTE, text))
            return NULL;
    }
    return g_steal_pointer(&text);
}

static char *read_name(const struct v8_heap *heap, uint64_t string)
{
    g_autoptr(GArray) text = read_string(heap, string, NAME_LIMIT);
    return text ? g_utf16_to_utf8((gunichar2 *)text->data, text->len, NULL, NULL, NULL) : NULL;
}

// Where each line starts (uint32_t), or NULL.
static GArray *find_lines(struct v8_heap *heap, uint64_t source, const char *script_name)
{
    uint32_t length = field(heap, source, STRING_LENGTH - 4) >> 32;
    g_autofree char *key = g_strdup_printf("%u %s", length, script_name);
    GArray *lines = g_hash_table_lookup(heap->lines, key);
    if (lines)
        return g_array_ref(lines);
    g_autoptr(GArray) text = length <= SOURCE_LIMIT ? read_string(heap, source, length) : NULL;
    if (!text)
        return NULL;
    lines = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i <= text->len; i++)
        if (i == 0 || g_array_index(text, gunichar2, i - 1) == '\n')
            g_array_append_val(lines, i);
    if (length > LONG_SOURCE && g_hash_table_size(heap->lines) < SCRIPT_LIMIT)
        g_hash_table_insert(heap->lines, g_steal_pointer(&key), g_array_ref(lines));
    return lines;
}

static void append_place(struct v8_heap *heap, uint64_t script, int64_t position, GString *name)
{
    g_autofree char *script_name = read_name(heap, field(heap, script, SCRIPT_NAME));
    g_string_append_printf(name, " %s", script_name ? script_name : "");
    g_autoptr(GArray) lines = position >= 0 ? find_lines(heap, field(heap, script, SCRIPT_SOURCE),
                                                         script_name ? script_name : "")
                                            : NULL;
    if (!lines)
        return;
    guint line = lines->len - 1;
    while (g_array_index(lines, uint32_t, line) > position)
        line--;
    g_string_append_printf(name, ":%u:%u", line + 1,
                           (unsigned)position - g_array_index(lines, uint32_t, line) + 1);
}

static bool read_mark(const struct v8_heap *heap, uint64_t object, uint64_t offset,
                      struct v8_code *code, int index)
{
    uint64_t pair[2];
    if (!v8_is_object(object) ||
        !remote_read_memory(heap->pid, object - 1 + offset, pair, sizeof pair))
        return false;
    code->mark_addresses[index] = object - 1 + offset;
    memcpy(code->marks[index], pair, sizeof pair);
    return true;
}

// The SharedFunctionInfo in the code's deoptimization data, or 0. Before it is the number of the
// compilation, which tells this code from a successor whose objects all lie where its own did.
static uint64_t find_function(const struct v8_heap *heap, struct v8_code *code)
{
    const struct layout *layout = &heap->layout;
    if (!read_mark(heap, code->description, layout->code_data, code, 1))
        return 0;
    uint64_t data = code->marks[1][0];
    // Later versions keep the length as a plain number.
    uint64_t length = field(heap, data, ARRAY_LENGTH);
    struct v8_code marked = *code;
    if (((uint32_t)length ? (uint32_t)length : length >> 32) <= (uint32_t)layout->data_function ||
        !read_mark(heap, data, ARRAY_ITEMS + WORD * (uint64_t)(layout->data_function - 1), &marked,
                   2))
        return 0;
    uint64_t function = marked.marks[2][1];
    if (type_of(heap, function) == layout->wrapper_type)
        function = field(heap, function, WRAPPED);
    if (integer_of(marked.marks[2][0]) < 0 || type_of(heap, function) != layout->function_type)
        return 0;
    *code = marked;
    return function;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return field(heap, scope, SCOPE_SLOTS + WORD * index);
}

// After its locals, a scope has the function's name, a number, and for a true function the name
// that the parser inferred. Its position comes next, or in later versions before the locals.
char *v8_heap_shared_name(struct v8_heap *heap, uint64_t function)
{
    const struct layout *layout = &heap->layout;
    uint64_t scope = field(heap, function, layout->function_scope);
    int64_t locals = integer_of(scope_slot(heap, scope, SCOPE_LOCAL_COUNT));
    if (type_of(heap, scope) != layout->scope_type || locals < 0)
        return NULL;
    int64_t at = layout->scope_locals + locals + (locals < SCOPE_INLINE_NAMES_LIMIT ? locals : 1);
    uint64_t own = scope_slot(heap, scope, at), inferred = scope_slot(heap, scope, at + 2);
    g_autofree char *own_name = own ? read_name(heap, own) : g_strdup("");
    if (!own_name || v8_is_object(scope_slot(heap, scope, at + 1)))
        return NULL;
    g_autofree char *inferred_name = *own_name ? NULL : read_name(heap, inferred);
    GString *name = g_string_new("JS:");
    g_string_append(name, inferred_name ? inferred_name : own_name);
    at = layout->scope_locals > SCOPE_FIXED_SLOTS ? SCOPE_FIXED_SLOTS
                                                  : at + 2 + v8_is_object(inferred);
    uint64_t script = field(heap, function, layout->function_script);
    if (type_of(heap, script) == layout->script_type)
        append_place(heap, script, integer_of(scope_slot(heap, scope, at)), name);
    return g_string_free(name, false);
}

char *v8_heap_name(struct v8_heap *heap, struct v8_code *code)
{
    return v8_heap_shared_name(heap, find_function(heap, code));
}

bool v8_heap_is_bytecode(const struct v8_heap *heap, uint64_t object)
{
    return type_of(heap, object) == heap->layout.bytecode_type;
}

uint64_t v8_heap_shared(const struct v8_heap *heap, uint64_t closure)
{
    return field(heap, closure, heap->layout.closure_function);
}

// Once a function has baseline code, its bytecode is where other code has its deoptimization data.
uint64_t v8_heap_scope_if_runs(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    const struct layout *layout = &heap->layout;
    uint64_t data = field(heap, shared, layout->function_data);
    bool runs = data == bytecode || field(heap, data, layout->code_data) == bytecode;
    return runs && type_of(heap, shared) == layout->function_type &&
                   v8_heap_is_bytecode(heap, bytecode)
               ? field(heap, shared, layout->function_scope)
               : 0;
}
