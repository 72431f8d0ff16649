#include "profiler/runtimes/hotspot/methods.h"

#include "profiler/host/remote.h"

#define TRUST_NS NS_PER_S
#define SYMBOL_BYTES_LIMIT 2048
#define LINE_TABLE_BYTES_LIMIT 16384
#define HAS_LINES 1 // among a ConstMethod's flags
#define LONG_STEP 0xff

// What leads from a Method to its names. Another at the same address differs in some of it.
struct lineage {
    uint64_t const_method, pool, class, class_name, name;
};

struct method {
    struct java_method public;
    struct lineage lineage;
    int64_t checked_ns;
    GBytes *lines; // may be NULL
};

struct methods {
    const struct vm_layout *layout;
    GHashTable *by_address;
    GPtrArray *all; // with those that have been replaced
};

static void method_free(void *data)
{
    struct method *method = data;
    source_function_clear(&method->public.function);
    g_bytes_unref(method->lines);
    g_free(method);
}

struct methods *methods_new(const struct vm_layout *layout)
{
    struct methods methods = {layout, g_hash_table_new(NULL, NULL),
                              g_ptr_array_new_with_free_func(method_free)};
    return g_memdup2(&methods, sizeof methods);
}

void methods_free(struct methods *methods)
{
    if (!methods)
        return;
    g_hash_table_unref(methods->by_address);
    g_ptr_array_unref(methods->all);
    g_free(methods);
}

size_t methods_count(const struct methods *methods)
{
    return methods->all->len;
}

static uint64_t constant(const struct vm_layout *layout, uint64_t pool, uint64_t index)
{
    return vm_read(layout, pool + layout->pool_bytes + index * sizeof(uint64_t),
                   (struct vm_field){0, sizeof(uint64_t)});
}

// NULL if it is empty, too long or unreadable.
static char *read_symbol(const struct vm_layout *layout, uint64_t symbol)
{
    uint64_t length = vm_read(layout, symbol, layout->symbol_length);
    if (length == 0 || length > SYMBOL_BYTES_LIMIT)
        return NULL;
    g_autofree char *text = g_malloc0(length + 1);
    return remote_read_memory(layout->pid, symbol + layout->symbol_text.offset, text, length) &&
                   strlen(text) == length
               ? g_steal_pointer(&text)
               : NULL;
}

// Spells the first type of a descriptor as Java does. Returns what follows it, or NULL.
static const char *spell_type(const char *descriptor, GString *text)
{
    static const char letters[] = "BCDFIJSZV";
    static const char *const primitives[] = {"byte", "char",  "double",  "float", "int",
                                             "long", "short", "boolean", "void"};
    size_t dimensions = strspn(descriptor, "[");
    const char *type = descriptor + dimensions, *letter = *type ? strchr(letters, *type) : NULL;
    const char *last = *type == 'L' ? strchr(type, ';') : letter ? type : NULL;
    if (!last)
        return NULL;
    if (letter)
        g_string_append(text, primitives[letter - letters]);
    for (const char *at = type + 1; at < last; at++)
        g_string_append_c(text, *at == '/' ? '.' : *at);
    while (dimensions-- > 0)
        g_string_append(text, "[]");
    return last + 1;
}

// NULL unless `signature` is a method's descriptor, which is also what shows a Method to be one.
static char *spell_method(char *class, const char *name, const char *signature)
{
    g_autoptr(GString) parameters = g_string_new(NULL), text = g_string_new(NULL);
    const char *at = *signature == '(' ? signature + 1 : NULL;
    while (at && *at != ')')
        at = spell_type(at, parameters->len ? g_string_append(parameters, ", ") : parameters);
    if (!at || !(at = spell_type(at + 1, text)) || *at)
        return NULL;
    // A hidden class, such as a lambda's, is shown with a slash before its number.
    char *number = strstr(g_strdelimit(class, "/", '.'), "+0x");
    if (number)
        *number = '/';
    return g_strdup_printf("%s %s.%s(%s)", text->str, class, name, parameters->str);
}

// `header` is filled in with its ConstMethod.
static bool read_lineage(const struct vm_layout *layout, uint64_t address, uint8_t *header,
                         struct lineage *lineage)
{
    lineage->const_method = vm_read(layout, address, layout->const_method);
    if (!remote_read_memory(layout->pid, lineage->const_method, header, layout->const_method_bytes))
        return false;
    lineage->pool = vm_value(header, layout->pool);
    lineage->class = vm_read(layout, lineage->pool, layout->pool_holder);
    lineage->class_name = vm_read(layout, lineage->class, layout->class_name);
    lineage->name = constant(layout, lineage->pool, vm_value(header, layout->name_index));
    return true;
}

// The table follows the bytecodes, and marks its own end.
static GBytes *read_lines(const struct vm_layout *layout, const struct method *method,
                          const uint8_t *header)
{
    uint64_t start = method->public.bytecodes + method->public.bytecode_count;
    uint64_t end = method->lineage.const_method +
                   (uint64_t)vm_value(header, layout->method_words) * sizeof(uint64_t);
    if (!(vm_value(header, layout->method_flags) & HAS_LINES) ||
        end - start > LINE_TABLE_BYTES_LIMIT)
        return NULL;
    uint8_t bytes[LINE_TABLE_BYTES_LIMIT];
    return g_bytes_new(bytes, remote_copy(layout->pid, start, bytes, end - start));
}

static struct method *read_method(const struct vm_layout *layout, const struct lineage *lineage,
                                  const uint8_t *header)
{
    uint64_t pool = lineage->pool;
    g_autofree char *class = read_symbol(layout, lineage->class_name);
    g_autofree char *name = read_symbol(layout, lineage->name);
    g_autofree char *signature =
        read_symbol(layout, constant(layout, pool, vm_value(header, layout->signature_index)));
    char *spelt = class && name && signature ? spell_method(class, name, signature) : NULL;
    if (!spelt)
        return NULL;
    uint64_t file_index = vm_read(layout, pool, layout->pool_file_index) |
                          vm_read(layout, lineage->class, layout->class_file_index);
    char *file = file_index ? read_symbol(layout, constant(layout, pool, file_index)) : NULL;
    struct method *method = g_new(struct method, 1);
    *method = (struct method){{{"[jit]", spelt, .file = file},
                               lineage->const_method + layout->const_method_bytes,
                               vm_value(header, layout->code_bytes)},
                              *lineage};
    method->lines = read_lines(layout, method, header);
    return method;
}

struct java_method *methods_find(struct methods *methods, uint64_t address, int64_t time_ns)
{
    struct method *method = g_hash_table_lookup(methods->by_address, GSIZE_TO_POINTER(address));
    if (method && time_ns - method->checked_ns < TRUST_NS)
        return &method->public;
    uint8_t header[VM_OBJECT_BYTES] = {0};
    struct lineage lineage;
    // What was known of a process that has gone stays true.
    if (!read_lineage(methods->layout, address, header, &lineage))
        return method && !lineage.const_method ? &method->public : NULL;
    if (!method || memcmp(&lineage, &method->lineage, sizeof lineage) != 0) {
        if (!(method = read_method(methods->layout, &lineage, header)))
            return NULL;
        g_ptr_array_add(methods->all, method);
        g_hash_table_insert(methods->by_address, GSIZE_TO_POINTER(address), method);
    }
    method->checked_ns = time_ns;
    return &method->public;
}

static bool take_signed(const struct vm_layout *layout, const uint8_t **at, const uint8_t *end,
                        int64_t *sum)
{
    uint32_t folded;
    if (!vm_take_number(layout, at, end, &folded))
        return false;
    *sum += folded & 1 ? -(int64_t)(folded >> 1) - 1 : folded >> 1;
    return true;
}

// Each step is five bits of bytecode index and three of line, or a mark and two numbers. They need
// not be in order.
int methods_line(const struct methods *methods, const struct java_method *method, int64_t index)
{
    GBytes *lines = ((const struct method *)method)->lines;
    size_t size = 0;
    const uint8_t *at = lines ? g_bytes_get_data(lines, &size) : NULL;
    int64_t start = 0, line = 0, best_start = -1, best_line = 0;
    for (const uint8_t *end = size ? at + size : at; at != end && *at && best_start != index;) {
        uint8_t step = *at++;
        if (step != LONG_STEP) {
            start += step >> 3;
            line += step & 7;
        } else if (!take_signed(methods->layout, &at, end, &start) ||
                   !take_signed(methods->layout, &at, end, &line)) {
            break;
        }
        if (start <= index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return (int)CLAMP(best_line, 0, UINT16_MAX);
}
