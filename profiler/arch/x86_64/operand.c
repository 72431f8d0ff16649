#include "profiler/runtimes/probes/operand.h"

#include <glib.h>
#include <inttypes.h>

const struct call_fetches call_fetches = {"%ip", "%sp", "%flags", "+0(%sp)", 8};

// The kernel's name, then the assembler's for 8, 4, 2 and 1 bytes.
static const char *const registers[][5] = {
    {"di", "rdi", "edi", "di", "dil"},      {"si", "rsi", "esi", "si", "sil"},
    {"dx", "rdx", "edx", "dx", "dl"},       {"cx", "rcx", "ecx", "cx", "cl"},
    {"r8", "r8", "r8d", "r8w", "r8b"},      {"r9", "r9", "r9d", "r9w", "r9b"},
    {"ax", "rax", "eax", "ax", "al"},       {"bx", "rbx", "ebx", "bx", "bl"},
    {"bp", "rbp", "ebp", "bp", "bpl"},      {"sp", "rsp", "esp", "sp", "spl"},
    {"r10", "r10", "r10d", "r10w", "r10b"}, {"r11", "r11", "r11d", "r11w", "r11b"},
    {"r12", "r12", "r12d", "r12w", "r12b"}, {"r13", "r13", "r13d", "r13w", "r13b"},
    {"r14", "r14", "r14d", "r14w", "r14b"}, {"r15", "r15", "r15d", "r15w", "r15b"},
};
#define CALL_ARGUMENTS 6 // the first rows of the table

static const char *find_register(const char *name, int *bytes)
{
    for (size_t row = 0; row < G_N_ELEMENTS(registers); row++) {
        for (int column = 1; column < 5; column++) {
            if (g_str_equal(registers[row][column], name)) {
                *bytes = 16 >> column;
                return registers[row][0];
            }
        }
    }
    return NULL;
}

static bool parse_memory(const char *text, struct operand *operand)
{
    char *rest;
    int64_t displacement = g_ascii_strtoll(text, &rest, 0);
    if (!g_str_has_prefix(rest, "(%") || !g_str_has_suffix(rest, ")"))
        return false;
    g_autofree char *name = g_strndup(rest + 2, strlen(rest) - 3);
    int base_bytes = 0;
    const char *base = find_register(name, &base_bytes);
    if (base_bytes != 8)
        return false;
    g_snprintf(operand->fetch, sizeof operand->fetch, "%+" PRId64 "(%%%s)", displacement, base);
    return true;
}

static bool parse_place(const char *text, struct operand *operand)
{
    *operand = (struct operand){.bytes = 8};
    if (*text == '%') {
        const char *name = find_register(text + 1, &operand->bytes);
        g_snprintf(operand->fetch, sizeof operand->fetch, "%%%s", name ? name : "");
        return name;
    }
    if (*text == '$') {
        char *end;
        uint64_t constant = g_ascii_strtoll(text + 1, &end, 0);
        g_snprintf(operand->fetch, sizeof operand->fetch, "\\%" PRIu64, constant);
        return end > text + 1 && !*end;
    }
    return parse_memory(text, operand);
}

// Takes "SIZE@" off the front of `text`. The size is 0 if there is none.
static bool parse_size(const char **text, int *size)
{
    const char *at = strchr(*text, '@');
    *size = 0;
    if (!at)
        return true;
    char *end;
    int64_t number = g_ascii_strtoll(*text, &end, 10);
    *text = at + 1;
    *size = (int)CLAMP(number, -9, 9);
    return end == at && (ABS(*size) == 1 || ABS(*size) == 2 || ABS(*size) == 4 || ABS(*size) == 8);
}

static bool parse_sized_place(const char *text, int size, struct operand *operand)
{
    if (!parse_place(text, operand))
        return false;
    if (size) {
        operand->bytes = ABS(size);
        operand->is_signed = size < 0;
    }
    return true;
}

bool operand_parse(const char *text, const char *usdt_arguments, struct operand *operand)
{
    int size, noted_size;
    guint64 index;
    if (!parse_size(&text, &size))
        return false;
    if (!g_str_has_prefix(text, "arg"))
        return parse_sized_place(text, size, operand);
    if (!g_ascii_string_to_unsigned(text + 3, 10, 0, CALL_ARGUMENTS - 1, &index, NULL))
        return false;
    if (!usdt_arguments) {
        g_autofree char *name = g_strconcat("%", registers[index][1], NULL);
        return parse_sized_place(name, size, operand);
    }
    g_auto(GStrv) arguments = g_strsplit(usdt_arguments, " ", -1);
    if (index >= g_strv_length(arguments))
        return false;
    text = arguments[index];
    return parse_size(&text, &noted_size) &&
           parse_sized_place(text, size ? size : noted_size, operand);
}

// `name` is the kernel's, and ends at a bracket if there is one.
static int register_number(const char *name)
{
    size_t length = strcspn(name, ")");
    for (int number = 0; arch.names[number]; number++) {
        const char *own = arch.names[number] + (name[0] != 'r');
        if (strlen(own) == length && strncmp(own, name, length) == 0)
            return number;
    }
    return arch.flags;
}

bool operand_in_memory(const char *fetch, int *base, int64_t *displacement)
{
    if (fetch[0] == '\\' || fetch[0] == '%')
        return false;
    char *rest;
    *displacement = g_ascii_strtoll(fetch, &rest, 10);
    *base = register_number(rest + strlen("(%"));
    return true;
}

bool operand_fetch(const char *fetch, const struct capture *capture, uint64_t *fetched)
{
    const struct registers *values = &capture->registers;
    int base;
    int64_t displacement;
    if (!operand_in_memory(fetch, &base, &displacement)) {
        *fetched = fetch[0] == '%' ? values->value[register_number(fetch + 1)]
                                   : g_ascii_strtoull(fetch + 1, NULL, 10);
        return true;
    }
    uint64_t at = values->value[base] + displacement - values->value[arch.sp];
    if (!capture->stack || at > capture->stack_bytes || capture->stack_bytes - at < sizeof *fetched)
        return false;
    memcpy(fetched, capture->stack + at, sizeof *fetched);
    return true;
}

int64_t operand_value(const struct operand *operand, uint64_t fetched)
{
    int spare_bits = 64 - 8 * operand->bytes;
    uint64_t raised = fetched << spare_bits;
    return operand->is_signed ? (int64_t)raised >> spare_bits : (int64_t)(raised >> spare_bits);
}
