#include "profiler/runtimes/probes/operand.h"

#include <inttypes.h>

const struct call_fetches call_fetches = {"%pc", "%sp", "%x30", 0};
const char operand_examples[] = "w0 or [x0, 8]";

// The DWARF number, or -1.
static int find_register(const char *name, int *bytes)
{
    guint64 number;
    name += *name == '%';
    *bytes = *name == 'w' ? 4 : 8;
    if (g_str_equal(name, "sp"))
        return arch.sp;
    bool is_general = (*name == 'x' || *name == 'w') &&
                      g_ascii_string_to_unsigned(name + 1, 10, 0, arch.sp - 1, &number, NULL);
    return is_general ? (int)number : -1;
}

static bool parse_constant(const char *text, int64_t *constant)
{
    char *end;
    text += *text == '#';
    *constant = g_ascii_strtoll(text, &end, 0);
    return end > text && !*end;
}

// "[x0]" or "[sp, 152]"
static bool parse_memory(const char *text, struct operand *operand)
{
    if (!g_str_has_suffix(text, "]"))
        return false;
    g_autofree char *inside = g_strndup(text + 1, strlen(text) - 2);
    g_auto(GStrv) parts = g_strsplit(inside, ",", 2);
    int bytes = 0, base = parts[0] ? find_register(parts[0], &bytes) : -1;
    int64_t displacement = 0;
    if (base < 0 || bytes != 8 || (parts[1] && !parse_constant(g_strchug(parts[1]), &displacement)))
        return false;
    g_snprintf(operand->fetch, sizeof operand->fetch, "%+" PRId64 "(%%%s)", displacement,
               arch.names[base]);
    return true;
}

bool operand_parse_place(const char *text, struct operand *operand)
{
    *operand = (struct operand){.bytes = 8};
    if (*text == '[')
        return parse_memory(text, operand);
    int64_t constant = 0;
    if (g_str_equal(text, "xzr") || g_str_equal(text, "wzr") || parse_constant(text, &constant)) {
        g_snprintf(operand->fetch, sizeof operand->fetch, "\\%" PRIu64, (uint64_t)constant);
        return true;
    }
    int number = find_register(text, &operand->bytes);
    if (number >= 0)
        g_snprintf(operand->fetch, sizeof operand->fetch, "%%%s", arch.names[number]);
    return number >= 0;
}

int operand_register_number(const char *name)
{
    return *name == 'x'   ? (int)g_ascii_strtoll(name + 1, NULL, 10)
           : *name == 's' ? arch.sp
                          : arch.pc;
}
