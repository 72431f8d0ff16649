#include "profiler/runtimes/probes/operand.h"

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
    if (!operand_parse_place(text, operand))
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
    if (!g_ascii_string_to_unsigned(text + 3, 10, 0, G_N_ELEMENTS(arch.call_arguments) - 1, &index,
                                    NULL))
        return false;
    if (!usdt_arguments) {
        g_autofree char *name = g_strconcat("%", arch.names[arch.call_arguments[index]], NULL);
        return parse_sized_place(name, size, operand);
    }
    // One may have a space of its own: "[sp, 8]".
    g_auto(GStrv) arguments = g_regex_split_simple("(?<!,) ", usdt_arguments, G_REGEX_RAW, 0);
    if (index >= g_strv_length(arguments))
        return false;
    text = arguments[index];
    return parse_size(&text, &noted_size) &&
           parse_sized_place(text, size ? size : noted_size, operand);
}

bool operand_in_memory(const char *fetch, int *base, int64_t *displacement)
{
    if (fetch[0] == '\\' || fetch[0] == '%')
        return false;
    char *rest;
    *displacement = g_ascii_strtoll(fetch, &rest, 10);
    *base = operand_register_number(rest + strlen("(%"));
    return true;
}

bool operand_fetch(const char *fetch, const struct capture *capture, uint64_t *fetched)
{
    const struct registers *values = &capture->registers;
    int base;
    int64_t displacement;
    if (!operand_in_memory(fetch, &base, &displacement)) {
        *fetched = fetch[0] == '%' ? values->value[operand_register_number(fetch + 1)]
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
