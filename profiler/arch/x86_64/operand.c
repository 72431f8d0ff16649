#include "profiler/runtimes/probes/operand.h"

#include <glib.h>
#include <inttypes.h>

const struct call_fetches call_fetches = {"%ip", "%sp", "+0(%sp)", 8};
const char operand_examples[] = "%eax or 8(%rdi)";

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

bool operand_parse_place(const char *text, struct operand *operand)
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

int operand_register_number(const char *name)
{
    size_t length = strcspn(name, ")");
    for (int number = 0; arch.names[number]; number++) {
        const char *own = arch.names[number] + (name[0] != 'r');
        if (strlen(own) == length && strncmp(own, name, length) == 0)
            return number;
    }
    return arch.flags;
}
