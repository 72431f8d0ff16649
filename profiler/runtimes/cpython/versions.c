#include "profiler/runtimes/cpython/versions.h"

#include "profiler/host/remote.h"

#define WORD 8
#define DEBUG_WORDS 128
#define FIRST_WITH_DEBUG_OFFSETS 13

const char *const python_symbols[] = {"_PyRuntime",
                                      "Py_Version",
                                      "PyCode_Type",
                                      "PyAIter_Check",
                                      "PyCMethod_New",
                                      "_PyEval_EvalFrameDefault*",
                                      NULL};

// Offsets in bytes. `interpreters` and `gil` are in _PyRuntime. From 3.13 that begins with a table
// of them, _Py_DebugOffsets, and a row has their positions in that instead.
struct offsets {
    uint16_t interpreters, interpreter_next, interpreter_threads, interpreter_gil;
    uint16_t thread_next, thread_id, thread_frame;
    uint16_t frame_caller, frame_code, frame_position, frame_owner;
    uint16_t code_file, code_name, code_lines, code_first_line, code_instructions;
    uint16_t object_type, bytes_length, bytes_text, string_state, string_length, ascii_text;
};

static const struct row {
    int minor;
    struct offsets offsets;
    enum line_format line_format;
    uint16_t gil;
    uint8_t shim_owner;
    bool has_evaluation;
    uint8_t evaluation_frame, evaluation_previous;
    uint8_t free_threaded_kind_bit, code_copies; // the second is a position in the table
} rows[] = {
    // clang-format off
    //    interpreter        thread       frame            code                     other objects
    {9,  {32, 0, 8, 0,       8, 176, 24,  24, 32, 104, 0,  104, 112, 120, 40, 0,    8, 16, 32, 32, 16, 48},
     LINES_OF_BYTES, .gil = 352},
    {10, {32, 0, 8, 0,       8, 176, 24,  24, 32, 96, 0,   104, 112, 120, 40, 0,    8, 16, 32, 32, 16, 48},
     LINES_OF_RANGES, .gil = 352},
    {11, {40, 0, 16, 0,      8, 152, 56,  48, 32, 56, 68,  112, 128, 136, 72, 184,  8, 16, 32, 32, 16, 48},
     LINES_OF_LOCATIONS, .gil = 360, .has_evaluation = true, 8, 16},
    {12, {40, 0, 72, 384,    8, 136, 56,  8, 0, 56, 70,    112, 128, 136, 68, 192,  8, 16, 32, 32, 16, 40},
     LINES_OF_LOCATIONS, .shim_owner = 3, .has_evaluation = true},
    {13, {5, 8, 9, 14,       21, 24, 23,  29, 30, 31, 33,  35, 37, 38, 39, 43,      45, 65, 66, 68, 69, 70},
     LINES_OF_LOCATIONS, .shim_owner = 3, .free_threaded_kind_bit = 2},
    {14, {5, 8, 9, 15,       24, 27, 26,  32, 33, 34, 36,  40, 42, 43, 44, 48,      51, 75, 76, 78, 79, 80},
     LINES_OF_LOCATIONS, .shim_owner = 3, .free_threaded_kind_bit = 8, .code_copies = 49},
    // clang-format on
};

// The same in every version that has a GIL.
enum { GIL_HOLDER = 8, GIL_LOCKED = 16, KIND_BIT = 2 };

// Before 3.11 there is no Py_Version, and functions that were new in each tell.
static int read_minor(pid_t pid, const GArray *symbols)
{
    uint64_t address = reader_symbol(symbols, "Py_Version").address;
    uint32_t number = 0;
    if (!address)
        return reader_symbol(symbols, "PyAIter_Check").address   ? 10
               : reader_symbol(symbols, "PyCMethod_New").address ? 9
                                                                 : 0;
    remote_copy(pid, address, &number, sizeof number);
    return number >> 24 == 3 ? (int)(number >> 16 & 0xff) : 0;
}

static bool look_up(struct offsets *offsets, const uint64_t table[DEBUG_WORDS])
{
    uint16_t *each = (uint16_t *)offsets;
    for (size_t i = 0; i < sizeof *offsets / sizeof *each; i++) {
        if (table[each[i]] > UINT16_MAX)
            return false;
        each[i] = (uint16_t)table[each[i]];
    }
    return memcmp(table, "xdebugpy", WORD) == 0;
}

// What is read of a frame or an object in one piece has to fit the walk's window.
static bool is_small(const struct offsets *offsets)
{
    for (const uint16_t *each = &offsets->frame_caller; each <= &offsets->ascii_text; each++)
        if (*each >= PYTHON_WINDOW_BYTES - WORD)
            return false;
    return true;
}

static struct python_layout layout_of(const struct row *row, const struct offsets *offsets,
                                      uint64_t runtime)
{
    uint16_t last = MAX(MAX(offsets->frame_caller, offsets->frame_code), offsets->frame_position);
    return (struct python_layout){
        .interpreters = runtime + offsets->interpreters,
        .gil = row->gil ? runtime + row->gil : 0,
        .interpreter_next = offsets->interpreter_next,
        .interpreter_threads = offsets->interpreter_threads,
        .interpreter_gil = offsets->interpreter_gil,
        .gil_holder = GIL_HOLDER,
        .gil_locked = GIL_LOCKED,
        .thread_next = offsets->thread_next,
        .thread_id = offsets->thread_id,
        .thread_frame = offsets->thread_frame,
        .has_evaluation = row->has_evaluation,
        .evaluation_frame = row->evaluation_frame,
        .frame_bytes = MAX(last + WORD, offsets->frame_owner + 1),
        .frame_caller = offsets->frame_caller,
        .frame_code = offsets->frame_code,
        .frame_position = offsets->frame_position,
        .frame_owner = offsets->frame_owner,
        .shim_owner = row->shim_owner,
        .code_bytes = offsets->code_lines + WORD,
        .code_marks = {offsets->code_first_line, offsets->code_file, offsets->code_name,
                       offsets->code_lines},
    };
}

enum python_outcome python_version_read(struct python_version *version, pid_t pid,
                                        const GArray *symbols)
{
    uint64_t runtime = reader_symbol(symbols, "_PyRuntime").address, table[DEBUG_WORDS] = {0};
    *version = (struct python_version){0};
    if (runtime && !remote_copy(pid, runtime, table, sizeof table))
        return PYTHON_UNREADABLE;
    const struct row *row = NULL;
    int minor = read_minor(pid, symbols);
    for (size_t i = 0; runtime && i < G_N_ELEMENTS(rows); i++)
        row = rows[i].minor == minor ? &rows[i] : row;
    if (!row)
        return PYTHON_UNKNOWN;
    struct offsets offsets = row->offsets;
    bool has_table = row->minor >= FIRST_WITH_DEBUG_OFFSETS,
         is_free_threaded = has_table && table[2];
    if ((has_table && !look_up(&offsets, table)) || !is_small(&offsets))
        return PYTHON_UNKNOWN;
    offsets.interpreter_gil = is_free_threaded ? 0 : offsets.interpreter_gil;
    *version = (struct python_version){
        row->minor,
        layout_of(row, &offsets, runtime),
        row->line_format,
        reader_symbol(symbols, "PyCode_Type").address,
        offsets.object_type,
        offsets.code_first_line,
        offsets.code_lines,
        offsets.code_instructions,
        offsets.code_file,
        offsets.code_name,
        offsets.bytes_length,
        offsets.bytes_text,
        offsets.string_length,
        offsets.string_state,
        offsets.ascii_text,
        is_free_threaded ? row->free_threaded_kind_bit : KIND_BIT,
        row->evaluation_previous,
        row->code_copies ? (uint16_t)table[row->code_copies] : 0,
    };
    return PYTHON_KNOWN;
}
