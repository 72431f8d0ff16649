// Go's function table, on one that is laid out here. The system tests read real ones.
#include "profiler/stacks/elf/gopclntab.h"

#define TEXT 0x401000

struct record {
    uint32_t entry, name, arguments, defer_return, frame_sizes, files, lines, table_count, unit;
    uint32_t start_line;
    uint8_t id, flags, padding, data_count;
    uint32_t tables[3], data[4];
};

struct table {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text, names_at, units_at, files_at, values_at, index_at;
    char names[40];
    uint32_t units[2];
    char files[16];
    uint8_t values[32];
    uint32_t index[5];
    struct record records[2];
    struct {
        uint32_t id, name, parent_pc, start_line;
    } calls[1];
};

#define AT(member) offsetof(struct table, member)
enum { FRAME_SIZES = 1, FILES = 6, LINES = 11, INLINED = 16 };

// main.outer has 32 bytes of code, and then padding. It has a frame from byte 4 on, and from byte
// 16 on is main.inner, called at byte 8. Values are zigzag changes from -1, each with a length.
static const struct table sound = {
    .magic = 0xfffffff1,
    .instruction_bytes = 1,
    .pointer_bytes = 8,
    .function_count = 2,
    .text = TEXT,
    .names_at = AT(names),
    .units_at = AT(units),
    .files_at = AT(files),
    .values_at = AT(values),
    .index_at = AT(index),
    .names = "main.outer\0main.inner\0runtime.goexit",
    .units = {0, 5},
    .files = "a.go\0b.go",
    .values = {[FRAME_SIZES] = 2,
               4,
               48,
               28,
               [FILES] = 2,
               16,
               2,
               16,
               [LINES] = 22,
               16,
               13,
               16,
               [INLINED] = 0,
               16,
               2,
               16},
    .index = {0, AT(records[0]) - AT(index), 64, AT(records[1]) - AT(index), 80},
    .records = {{.frame_sizes = FRAME_SIZES,
                 .files = FILES,
                 .lines = LINES,
                 .table_count = 3,
                 .data_count = 4,
                 .tables[2] = INLINED,
                 .data[3] = AT(calls)},
                {.entry = 64, .name = 22, .flags = 1}},
    .calls = {{.name = 11, .parent_pc = 8}},
};

static struct gopclntab *load(const void *bytes, size_t size, GError **error)
{
    return gopclntab_new(&(struct gopclntab_input){bytes, size, 0, bytes, size}, error);
}

// As "SIZE-OF-FRAME FUNCTION FILE:LINE...", or "none".
static char *describe(const struct gopclntab *table, uint64_t address)
{
    struct go_function function;
    if (!gopclntab_function_at(table, address, &function))
        return g_strdup("none");
    GString *text = g_string_new(function.is_outermost ? "outermost " : "");
    g_string_append_printf(text, "%d", gopclntab_frame_bytes(table, &function, address));
    struct go_location calls[4];
    size_t count = gopclntab_locate(table, &function, address, calls, G_N_ELEMENTS(calls));
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, " %s %s:%d", calls[i].function,
                               calls[i].file ? calls[i].file : "?", calls[i].line);
    return g_string_free(text, false);
}

static void test_addresses(void)
{
    static const struct {
        int offset;
        const char *want;
    } cases[] = {
        {-1, "none"},
        {3, "0 main.outer a.go:10"},
        {4, "24 main.outer a.go:10"},
        {16, "24 main.inner b.go:3 main.outer a.go:10"},
        {32, "none"},
        {79, "outermost -1 runtime.goexit ?:0"},
        {80, "none"},
    };
    struct gopclntab *table = load(&sound, sizeof sound, NULL);
    g_assert_nonnull(table);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = describe(table, TEXT + cases[i].offset);
        g_assert_cmpstr(got, ==, cases[i].want);
    }
    gopclntab_free(table);
}

static void test_refusals(void)
{
    static const struct {
        size_t at;
        uint32_t word;
        const char *words;
    } cases[] = {
        {AT(magic), 0xfffffffa, "older than 1.18"},
        {AT(magic), 0xfffffff2, "unknown format"},
        {AT(function_count), 1000, "corrupt"},
        {AT(text), 0, "corrupt"},
        {AT(files_at), 8, "corrupt"},
        {AT(index[3]), 4000, "corrupt"},
        {AT(index[4]), 8, "corrupt"},
        {AT(records[1].name), 23, "corrupt"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        struct table broken = sound;
        memcpy((char *)&broken + cases[i].at, &cases[i].word, sizeof cases[i].word);
        g_autoptr(GError) error = NULL;
        g_assert_null(load(&broken, sizeof broken, &error));
        g_assert_nonnull(strstr(error->message, cases[i].words));
    }
}

static void test_every_truncation_is_refused(void)
{
    for (size_t size = 1; size < AT(records[1].tables); size++) {
        g_autofree void *bytes = g_memdup2(&sound, size);
        g_assert_null(load(bytes, size, NULL));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gopclntab/addresses", test_addresses);
    g_test_add_func("/gopclntab/refusals", test_refusals);
    g_test_add_func("/gopclntab/every-truncation-is-refused", test_every_truncation_is_refused);
    return g_test_run();
}
