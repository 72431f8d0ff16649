#include "profiler/runtimes/cpython/code_objects.h"

#include "profiler/host/remote.h"

#define NAME_LIMIT 1024 // in characters
#define LINE_TABLE_BYTES_LIMIT (256 << 10)
#define INSTRUCTION_BYTES 2
#define COPY_LIMIT 1024

static uint64_t number_in(const uint8_t *object, uint8_t offset, size_t bytes)
{
    uint64_t number = 0;
    memcpy(&number, object + offset, bytes);
    return number;
}

// A name is a compact string, of one, two or four bytes a character. NULL if it is none.
static char *read_string(const struct python_version *version, pid_t pid, uint64_t address)
{
    uint8_t header[PYTHON_WINDOW_BYTES] = {0}, text[4 * NAME_LIMIT];
    if (!remote_read_memory(pid, address, header, version->ascii_text))
        return NULL;
    uint32_t state = number_in(header, version->string_state, 4) >> version->string_kind_bit;
    uint64_t length = MIN(number_in(header, version->string_length, 8), NAME_LIMIT);
    unsigned width = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    // Any other has a UTF-8 copy's length and address first, and up to 3.11 a wide copy's length.
    uint64_t text_at = version->ascii_text + (is_ascii ? 0 : version->minor < 12 ? 24 : 16);
    if (!is_compact || (width != 1 && width != 2 && width != 4) ||
        (length && !remote_read_memory(pid, address + text_at, text, length * width)))
        return NULL;
    GString *string = g_string_sized_new(length);
    for (uint64_t i = 0; i < length; i++) {
        gunichar character = number_in(text + i * width, 0, width);
        // A byte of a path that is not UTF-8 is kept as a lone surrogate.
        if (character >= 0xdc80 && character <= 0xdcff)
            g_string_append_c(string, (char)character);
        else
            g_string_append_unichar(string, character && g_unichar_validate(character) ? character
                                                                                       : 0xfffd);
    }
    return g_string_free(string, false);
}

static GBytes *read_bytes(const struct python_version *version, pid_t pid, uint64_t address)
{
    uint64_t size = 0;
    remote_copy(pid, address + version->bytes_length, &size, sizeof size);
    size = MIN(size, LINE_TABLE_BYTES_LIMIT);
    void *bytes = g_malloc(size);
    return g_bytes_new_take(
        bytes, size ? remote_copy(pid, address + version->bytes_text, bytes, size) : 0);
}

static uint32_t read_mark(const struct python_version *version, pid_t pid, uint64_t address,
                          uint64_t window[PYTHON_WINDOW_BYTES / 8])
{
    return remote_read_memory(pid, address, window, version->layout.code_bytes) &&
                   number_in((uint8_t *)window, version->object_type, 8) == version->code_type
               ? python_mark(&version->layout, (uint8_t *)window)
               : 0;
}

// A code object owns its strings. So they are its own if it is alive, and the same, once they have
// been read.
struct code_object *code_object_read(const struct python_version *version, pid_t pid,
                                     const struct python_frame *frame)
{
    uint64_t window[PYTHON_WINDOW_BYTES / 8] = {0};
    const uint8_t *object = (const uint8_t *)window;
    uint32_t mark = read_mark(version, pid, frame->code, window);
    if (!mark || (frame->mark && frame->mark != mark))
        return NULL;
    g_autofree char *name = read_string(version, pid, number_in(object, version->code_name, 8));
    g_autofree char *file = read_string(version, pid, number_in(object, version->code_file, 8));
    g_autoptr(GBytes) lines = read_bytes(version, pid, number_in(object, version->code_lines, 8));
    if (!name || !*name || !file || read_mark(version, pid, frame->code, window) != mark)
        return NULL;
    // "<module>" or "<lambda>" alone would make one function of all.
    g_autofree char *base = g_path_get_basename(file);
    struct code_object *code = g_new(struct code_object, 1);
    *code = (struct code_object){
        {"[python]", *name == '<' ? g_strconcat(base, ":", name, NULL) : g_strdup(name),
         g_strconcat("py::", name, ":", file, NULL), g_strdup(file)},
        .is_hidden = g_str_equal(name, "__init__") && g_str_equal(file, name),
        .first_line = (int32_t)number_in(object, version->code_first_line, 4),
        .lines = g_steal_pointer(&lines),
        .last_position = ~frame->position};
    return code;
}

void code_object_free(struct code_object *code)
{
    source_function_clear(&code->function);
    g_bytes_unref(code->lines);
    g_free(code);
}

struct table {
    const uint8_t *at, *end;
};

// Pairs of steps: to where the next line begins, and to that line.
static int64_t line_of_bytes(struct table table, int64_t line, int64_t offset)
{
    for (; table.end - table.at >= 2 && (offset -= table.at[0]) >= 0; table.at += 2)
        line += (int8_t)table.at[1];
    return line;
}

// Pairs of a range's length, and the step to its line.
static int64_t line_of_ranges(struct table table, int64_t line, int64_t offset)
{
    for (; table.end - table.at >= 2; table.at += 2) {
        bool has_line = (int8_t)table.at[1] != INT8_MIN;
        line += has_line ? (int8_t)table.at[1] : 0;
        if ((offset -= table.at[0]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

// Six bits a byte, least first, with the sign in the lowest.
static int64_t signed_number(struct table table)
{
    uint64_t number = 0;
    for (int shift = 0; table.at < table.end && shift < 36; shift += 6) {
        number |= (uint64_t)(*table.at & 63) << shift;
        if (!(*table.at++ & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

// Only an entry's first byte has its top bit set. It has the entry's form and its instructions.
static int64_t line_of_locations(struct table table, int64_t line, int64_t offset)
{
    enum { SAME_LINE = 10, LONG_STEP = 13, NO_LINE = 15 };
    while (table.at < table.end) {
        uint8_t first = *table.at++, form = first >> 3 & 15;
        if (!(first & 128))
            continue;
        if (form != NO_LINE && form >= SAME_LINE)
            line += form >= LONG_STEP ? signed_number(table) : form - SAME_LINE;
        if ((offset -= (int64_t)((first & 7) + 1) * INSTRUCTION_BYTES) < 0)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

// A thread of a free-threaded build may run a copy of the instructions. The code object lists the
// copies, after their number.
static int64_t offset_in_copy(const struct python_version *version, pid_t pid,
                              const struct python_frame *frame)
{
    uint64_t address = 0, list[1 + COPY_LIMIT] = {0};
    uint32_t least = UINT32_MAX;
    remote_copy(pid, frame->code + version->code_copies, &address, sizeof address);
    remote_copy(pid, address, list, sizeof *list);
    uint64_t count = MIN(list[0], COPY_LIMIT);
    remote_copy(pid, address, list, (1 + count) * sizeof *list);
    for (uint64_t i = 1; i <= count; i++)
        least = list[i] ? MIN(least, frame->position - (uint32_t)list[i]) : least;
    return least;
}

static int64_t find_line(const struct code_object *code, const struct python_version *version,
                         pid_t pid, const struct python_frame *frame)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(code->lines, &size);
    const struct table table = {bytes, size ? bytes + size : bytes};
    int64_t offset = (int32_t)frame->position;
    if (version->line_format == LINES_OF_BYTES)
        return line_of_bytes(table, code->first_line, offset);
    if (version->line_format == LINES_OF_RANGES)
        return offset < 0 ? code->first_line
                          : line_of_ranges(table, code->first_line, offset * INSTRUCTION_BYTES);
    offset = version->code_copies
                 ? offset_in_copy(version, pid, frame)
                 : (int32_t)(frame->position - (uint32_t)frame->code - version->code_instructions);
    return offset == -INSTRUCTION_BYTES ? code->first_line
           : offset < 0                 ? 0
                                        : line_of_locations(table, code->first_line, offset);
}

int code_object_line(struct code_object *code, const struct python_version *version, pid_t pid,
                     const struct python_frame *frame)
{
    if (frame->position != code->last_position) {
        int64_t line = find_line(code, version, pid, frame);
        code->last_line = (int)CLAMP(line, 0, INT32_MAX);
    }
    code->last_position = frame->position;
    return code->last_line;
}
