#include "profiler/runtimes/dotnet/ready_to_run.h"

#define SIGNATURE 0x525452
#define SECTION_LIMIT 64
#define TYPE_DEPTH_LIMIT 32
#define FOREIGN UINT32_MAX // a method of another assembly, which this one has instantiated

enum section { FUNCTIONS = 102, METHOD_ENTRIES, INSTANCE_ENTRIES = 109, COLD_CODE = 120 };
enum {
    INSTANTIATED = 4,
    BY_SLOT = 8,
    BY_REFERENCE = 16,
    CONSTRAINED = 32,
    HAS_OWNER = 64,
    HAS_MODULE = 128
};

// A method's body, or one of the handlers that follow it.
struct function {
    uint32_t start, end, unwind_info;
};

struct ready_to_run {
    struct metadata metadata;
    GBytes *functions; // struct function, in order
    uint32_t *methods; // by function: 0 for none, or FOREIGN
    size_t count;
};

// The low bits of the first byte say how many follow.
static uint32_t take_packed(struct image_cursor *cursor, bool is_signed)
{
    uint32_t first = image_take(cursor, 1);
    unsigned more = MIN(__builtin_ctz(~first), 4);
    if (more == 4)
        return image_take(cursor, 4);
    uint32_t bits = (first | image_take(cursor, more) << 8) << (24 - 8 * more);
    unsigned spare = 32 - 7 * (more + 1);
    return is_signed ? (uint32_t)((int32_t)bits >> spare) : bits >> spare;
}

// As in ECMA-335's signatures: the high bits say, and the high byte is first.
static uint32_t take_compressed(struct image_cursor *cursor)
{
    uint32_t number = image_take(cursor, 1);
    int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    for (number &= more ? 0x3f : 0x7f; more-- > 0;)
        number = number << 8 | image_take(cursor, 1);
    return number;
}

static void set_entry(struct ready_to_run *code, struct image_cursor *cursor, uint32_t method)
{
    uint32_t entry = take_packed(cursor, false), function = entry >> (entry & 1 ? 2 : 1);
    if (!cursor->failed && function < code->count)
        code->methods[function] = method;
}

// A sparse array is in blocks of 16, each a binary tree. Moves the cursor to one element.
static bool seek_element(struct image_cursor *cursor, uint32_t index)
{
    enum { HAS_LEFT = 1, HAS_RIGHT = 2 };
    uint32_t header = take_packed(cursor, false);
    size_t index_bytes = 1 << MIN(header & 3, 2), base = cursor->at;
    cursor->at += index / 16 * index_bytes;
    cursor->at = base + image_take(cursor, index_bytes);
    for (uint32_t bit = 8; bit; bit >>= 1) {
        size_t node_at = cursor->at;
        uint32_t node = take_packed(cursor, false);
        if (index & bit && node & HAS_RIGHT)
            cursor->at = node_at + (node >> 2);
        else if (index & bit || !(node & HAS_LEFT))
            return node == index % 16 << 2; // the only one below
    }
    return true;
}

// Returns whether all could be read.
static bool read_method_entries(struct ready_to_run *code, GBytes *table)
{
    struct image_cursor cursor = image_cursor(table);
    uint32_t count = take_packed(&cursor, false) >> 2;
    for (uint32_t index = 0; index < count && !cursor.failed; index++) {
        cursor = image_cursor(table);
        if (seek_element(&cursor, index))
            set_entry(code, &cursor, index + 1);
    }
    return !cursor.failed;
}

static void skip_numbers(struct image_cursor *cursor, uint32_t count)
{
    while (count-- > 0 && !cursor->failed)
        take_compressed(cursor);
}

// Returns whether the type is said to be of another assembly.
static bool skip_type(struct image_cursor *cursor, int depth)
{
    enum {
        STRING = 0xe,
        POINTER,
        REFERENCE,
        VALUE,
        CLASS,
        VARIABLE,
        ARRAY,
        INSTANCE,
        TYPED_REFERENCE
    };
    enum { INT = 0x18, UNSIGNED, OBJECT = 0x1c, VECTOR, METHOD_VARIABLE, CANON = 0x3e, IN_MODULE };
    uint32_t kind = image_take(cursor, 1);
    bool is_foreign = kind == IN_MODULE;
    cursor->failed |= depth > TYPE_DEPTH_LIMIT;
    if (cursor->failed || kind <= STRING || kind == TYPED_REFERENCE || kind == INT ||
        kind == UNSIGNED || kind == OBJECT || kind == CANON)
        return false;
    if (kind == VALUE || kind == CLASS || kind == VARIABLE || kind == METHOD_VARIABLE || is_foreign)
        take_compressed(cursor);
    else if (kind != POINTER && kind != REFERENCE && kind != VECTOR && kind != ARRAY &&
             kind != INSTANCE)
        cursor->failed = true;
    if (kind != VALUE && kind != CLASS && kind != VARIABLE && kind != METHOD_VARIABLE)
        is_foreign |= skip_type(cursor, depth + 1);
    for (uint32_t count = kind == INSTANCE ? take_compressed(cursor) : 0;
         count-- > 0 && !cursor->failed;)
        skip_type(cursor, depth + 1);
    if (kind == ARRAY && take_compressed(cursor)) { // its rank, sizes and lower bounds
        skip_numbers(cursor, take_compressed(cursor));
        skip_numbers(cursor, take_compressed(cursor));
    }
    return is_foreign;
}

// A method's signature, and then its entry.
static bool read_instance(struct ready_to_run *code, struct image_cursor cursor)
{
    uint32_t flags = take_compressed(&cursor);
    skip_numbers(&cursor, flags & HAS_MODULE ? 1 : 0);
    bool is_foreign = flags & HAS_OWNER && skip_type(&cursor, 0);
    uint32_t method = take_compressed(&cursor);
    uint32_t types = flags & INSTANTIATED ? take_compressed(&cursor) : 0;
    for (types += flags & CONSTRAINED ? 1 : 0; types-- > 0 && !cursor.failed;)
        skip_type(&cursor, 0);
    set_entry(code, &cursor,
              is_foreign || flags & (BY_SLOT | BY_REFERENCE | HAS_MODULE) ? FOREIGN : method);
    return !cursor.failed;
}

// A hash table has where each bucket begins. An item is a byte of its hash, and how far it is to
// its value. Returns whether all could be read.
static bool read_instance_entries(struct ready_to_run *code, GBytes *table)
{
    struct image_cursor cursor = image_cursor(table);
    uint32_t header = image_take(&cursor, 1);
    size_t index_bytes = 1 << MIN(header & 3, 2), first = 1 + image_take(&cursor, index_bytes);
    cursor.at = 1 + (index_bytes << MIN(header >> 2, 31));
    size_t end = 1 + image_take(&cursor, index_bytes);
    for (cursor.at = first; cursor.at < end && !cursor.failed;) {
        struct image_cursor value = cursor;
        image_take(&cursor, 1);
        value.at = (uint32_t)(value.at + 1 + take_packed(&cursor, true));
        cursor.failed |= !read_instance(code, value);
    }
    return !cursor.failed || cursor.size == 0;
}

// Empty if there is none.
static GBytes *read_section(const struct image *image, uint64_t header, enum section type)
{
    uint64_t count = MIN(image_number(image, header + 12, 4), SECTION_LIMIT);
    for (uint64_t at = header + 16; count-- > 0; at += 12)
        if (image_number(image, at, 4) == type)
            return image_part(image, image_number(image, at + 4, 4),
                              image_number(image, at + 8, 4));
    return g_bytes_new(NULL, 0);
}

struct ready_to_run *ready_to_run_read(struct image image)
{
    enum { PE_AT = 0x3c, CLI_DIRECTORY = 24 + 112 + 14 * 8, METADATA = 8, NATIVE_HEADER = 64 };
    uint64_t cli = image_number(&image, image_number(&image, PE_AT, 4) + CLI_DIRECTORY, 4);
    uint64_t header = image_number(&image, cli + NATIVE_HEADER, 4);
    struct ready_to_run code;
    if (image_number(&image, header, 4) != SIGNATURE ||
        !metadata_read(&code.metadata, image, image_number(&image, cli + METADATA, 4)))
        return NULL;
    code.functions = read_section(&image, header, FUNCTIONS);
    code.count = g_bytes_get_size(code.functions) / sizeof(struct function);
    code.methods = g_new0(uint32_t, code.count);
    g_autoptr(GBytes) methods = read_section(&image, header, METHOD_ENTRIES),
                      instances = read_section(&image, header, INSTANCE_ENTRIES),
                      cold = read_section(&image, header, COLD_CODE);
    // What no entry leads to is a handler of the method before it, if every entry is known.
    bool has_all = read_method_entries(&code, methods) && read_instance_entries(&code, instances) &&
                   g_bytes_get_size(cold) == 0;
    for (size_t i = 1; has_all && i < code.count; i++)
        code.methods[i] = code.methods[i] ?: code.methods[i - 1];
    return g_memdup2(&code, sizeof code);
}

void ready_to_run_free(struct ready_to_run *code)
{
    if (!code)
        return;
    g_bytes_unref(code->functions);
    g_free(code->methods);
    g_free(code);
}

uint32_t ready_to_run_method(const struct ready_to_run *code, uint64_t address)
{
    const struct function *all = g_bytes_get_data(code->functions, NULL);
    size_t after = 0;
    for (size_t end = code->count; after < end;) {
        size_t middle = (after + end) / 2;
        if (all[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    return after && address < all[after - 1].end && code->methods[after - 1] != FOREIGN
               ? code->methods[after - 1]
               : 0;
}

const struct metadata *ready_to_run_metadata(const struct ready_to_run *code)
{
    return &code->metadata;
}
