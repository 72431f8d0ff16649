// The layouts are those of pcHeader, _func and inlinedCall in Go's runtime package.
#include "profiler/stacks/elf/gopclntab.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define STRING_BYTES_LIMIT (1 << 16)

struct go_header {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text_address;
    uint64_t names, units, files, values, functions; // offsets from the header
};

// Offsets in a function's record. It ends with a word of flags and counts, and is followed by the
// offsets of its tables of values, then those of its data.
enum {
    AT_NAME = 4,
    AT_FRAME_SIZES = 16,
    AT_FILES = 20,
    AT_LINES = 24,
    AT_TABLES = 28,
    AT_UNIT = 32
};
enum { KIND_FROM_END = 4, FLAGS_FROM_END = 3, DATA_COUNT_FROM_END = 1 }; // bytes of that last word
enum { FLAG_TOP_FRAME = 1, FLAG_SP_WRITE = 2 };
enum { TABLE_INLINE_INDEX = 2, DATA_INLINE_TREE = 3 };

struct layout {
    size_t record_bytes;
    size_t call_bytes, call_name, call_parent_pc; // of an entry in a tree of inlined calls
};
static const struct layout layout_1_18 = {40, 20, 12, 16}, layout_1_20 = {44, 16, 4, 8};

struct gopclntab {
    struct gopclntab_input input;
    struct go_header header;
    const struct layout *layout;
};

// UINT32_MAX, which Go itself uses for "none", if it lies outside.
static uint32_t word_in(const uint8_t *bytes, size_t size, uint64_t offset)
{
    uint32_t word = UINT32_MAX;
    if (offset <= size && size - offset >= sizeof word)
        memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static uint32_t word_at(const struct gopclntab *table, uint64_t offset)
{
    return word_in(table->input.bytes, table->input.size, offset);
}

// The string at `offset` in the part [`start`, `end`), or NULL.
static const char *string_at(const struct gopclntab *table, uint64_t start, uint64_t end,
                             uint32_t offset)
{
    const char *part = (const char *)table->input.bytes + start;
    if (offset >= end - start || (offset > 0 && part[offset - 1] != '\0'))
        return NULL;
    return memchr(part + offset, '\0', MIN(end - start - offset, STRING_BYTES_LIMIT))
               ? part + offset
               : NULL;
}

static const char *name_at(const struct gopclntab *table, uint32_t offset)
{
    return string_at(table, table->header.names, table->header.units, offset);
}

// The index of functions has two words for each: where its code starts, and where its record does.
// A last word says where the code ends.
static uint32_t entry_offset(const struct gopclntab *table, size_t index)
{
    return word_at(table, table->header.functions + 8 * index);
}

static size_t record_of(const struct gopclntab *table, size_t index)
{
    return table->header.functions + word_at(table, table->header.functions + 8 * index + 4);
}

bool gopclntab_has_header(const uint8_t *bytes, size_t size)
{
    struct go_header header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    return (header.magic == MAGIC_1_18 || header.magic == MAGIC_1_20) && !header.padding[0] &&
           !header.padding[1] && header.instruction_bytes && header.pointer_bytes == 8 &&
           sizeof header <= header.names && header.names <= header.units &&
           header.units <= header.files && header.files <= header.values &&
           header.values <= header.functions && header.functions < size &&
           header.function_count < (size - header.functions + 4) / 8;
}

static bool records_are_sound(const struct gopclntab *table)
{
    for (size_t i = 0; i < table->header.function_count; i++) {
        size_t record = record_of(table, i);
        if (record + table->layout->record_bytes > table->input.size ||
            word_at(table, record) != entry_offset(table, i) ||
            entry_offset(table, i) > entry_offset(table, i + 1) || !gopclntab_name(table, i))
            return false;
    }
    return true;
}

struct gopclntab *gopclntab_new(const struct gopclntab_input *input, GError **error)
{
    uint32_t magic = word_in(input->bytes, input->size, 0);
    if (magic == MAGIC_1_2 || magic == MAGIC_1_16) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                    "its .gopclntab is from a Go older than 1.18");
        return NULL;
    }
    if (gopclntab_has_header(input->bytes, input->size)) {
        struct gopclntab table = {*input};
        memcpy(&table.header, input->bytes, sizeof table.header);
        table.layout = magic == MAGIC_1_18 ? &layout_1_18 : &layout_1_20;
        if (!table.header.text_address) // as from Go 1.26 on
            table.header.text_address = input->text_address;
        if (table.header.text_address && records_are_sound(&table))
            return g_memdup2(&table, sizeof table);
    }
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                "its .gopclntab is corrupt, or in an unknown format");
    return NULL;
}

void gopclntab_free(struct gopclntab *table)
{
    g_free(table);
}

static bool read_varint(const struct gopclntab *table, uint64_t *at, uint32_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 32 && *at < table->header.functions; shift += 7) {
        uint8_t byte = table->input.bytes[(*at)++];
        *value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

// A table of values is a run of pairs: a change of the value, and how much code it then holds for.
// Returns the value at `pc`, counted from the function's entry, or -1. `covered` is set to how much
// code the pairs that were read describe.
static int32_t scan_values(const struct gopclntab *table, uint32_t offset, uint64_t pc,
                           uint64_t *covered)
{
    uint64_t at = table->header.values + offset;
    uint32_t value = UINT32_MAX, change, length;
    *covered = 0;
    for (bool first = true; offset && read_varint(table, &at, &change); first = false) {
        if ((!change && !first) || !read_varint(table, &at, &length))
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        *covered += (uint64_t)length * table->header.instruction_bytes;
        if (pc < *covered)
            return (int32_t)value;
    }
    return -1;
}

// `field` is where the function's record holds the offset of the table.
static int32_t value_at(const struct gopclntab *table, const struct go_function *function,
                        size_t field, uint64_t pc)
{
    uint64_t covered;
    return scan_values(table, word_at(table, function->record + field), pc, &covered);
}

size_t gopclntab_count(const struct gopclntab *table)
{
    return table->header.function_count;
}

const char *gopclntab_name(const struct gopclntab *table, size_t index)
{
    return name_at(table, word_at(table, record_of(table, index) + AT_NAME));
}

void gopclntab_function(const struct gopclntab *table, size_t index, struct go_function *function)
{
    size_t record = record_of(table, index);
    uint8_t flags = table->input.bytes[record + table->layout->record_bytes - FLAGS_FROM_END];
    // The distance to the next function includes padding; the table of frame sizes does not.
    uint64_t distance = entry_offset(table, index + 1) - entry_offset(table, index), covered;
    scan_values(table, word_at(table, record + AT_FRAME_SIZES), distance, &covered);
    *function = (struct go_function){
        .name = gopclntab_name(table, index),
        .address = table->header.text_address + entry_offset(table, index),
        .size = covered ? MIN(covered, distance) : distance,
        .is_outermost = flags & FLAG_TOP_FRAME,
        .switches_stack = flags & FLAG_SP_WRITE,
        .kind = table->input.bytes[record + table->layout->record_bytes - KIND_FROM_END],
        .record = record,
    };
}

bool gopclntab_function_at(const struct gopclntab *table, uint64_t address,
                           struct go_function *function)
{
    uint64_t offset = address - table->header.text_address;
    size_t low = 0, high = table->header.function_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_offset(table, middle) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    gopclntab_function(table, low - 1, function);
    return address - function->address < function->size;
}

int32_t gopclntab_frame_bytes(const struct gopclntab *table, const struct go_function *function,
                              uint64_t address)
{
    return value_at(table, function, AT_FRAME_SIZES, address - function->address);
}

static struct go_location location_at(const struct gopclntab *table,
                                      const struct go_function *function, uint64_t pc)
{
    const struct go_header *header = &table->header;
    int32_t file = value_at(table, function, AT_FILES, pc);
    int32_t line = value_at(table, function, AT_LINES, pc);
    struct go_location location = {.function = function->name, .line = MAX(line, 0)};
    if (file >= 0) {
        uint64_t index = (uint64_t)word_at(table, function->record + AT_UNIT) + file;
        location.file = string_at(table, header->files, header->values,
                                  word_at(table, header->units + 4 * index));
    }
    return location;
}

// If `pc` is in an inlined call, returns the callee's name and moves `pc` to the call's own place.
static const char *leave_inlined_call(const struct gopclntab *table,
                                      const struct go_function *function, uint64_t *pc)
{
    const struct layout *layout = table->layout;
    uint64_t table_count = word_at(table, function->record + AT_TABLES);
    uint8_t data_count =
        table->input.bytes[function->record + layout->record_bytes - DATA_COUNT_FROM_END];
    if (table_count <= TABLE_INLINE_INDEX || data_count <= DATA_INLINE_TREE)
        return NULL;
    int32_t index = value_at(table, function, layout->record_bytes + 4 * TABLE_INLINE_INDEX, *pc);
    uint32_t tree = word_at(table, function->record + layout->record_bytes +
                                       4 * (table_count + DATA_INLINE_TREE));
    if (index < 0 || tree == UINT32_MAX)
        return NULL;

    const struct gopclntab_input *input = &table->input;
    uint64_t call = tree + (uint64_t)index * layout->call_bytes;
    uint32_t name = word_in(input->func_data, input->func_data_size, call + layout->call_name);
    uint32_t parent =
        word_in(input->func_data, input->func_data_size, call + layout->call_parent_pc);
    if (name == 0 || parent >= function->size || parent == *pc)
        return NULL;
    *pc = parent;
    return name_at(table, name);
}

size_t gopclntab_locate(const struct gopclntab *table, const struct go_function *function,
                        uint64_t address, struct go_location *locations, size_t limit)
{
    uint64_t pc = address - function->address;
    for (size_t count = 0;; count++) {
        locations[count] = location_at(table, function, pc);
        const char *callee = count + 1 < limit ? leave_inlined_call(table, function, &pc) : NULL;
        if (!callee)
            return count + 1;
        locations[count].function = callee;
    }
}
