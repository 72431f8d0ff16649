#include "profiler/sources/usage.h"

// Reads up to `count` numbers that stand between spaces, and returns how many there were.
static int read_numbers(const char *text, int64_t *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        text += strspn(text, " ");
        if (!g_ascii_isdigit(*text) && *text != '-')
            return i;
        numbers[i] = g_ascii_strtoll(text, (char **)&text, 10);
    }
    return count;
}

static int64_t number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    int64_t number;
    return at && read_numbers(at + strlen(label), &number, 1) == 1 ? number : NONE;
}

bool usage_parse_process(const char *text, struct process_usage *usage)
{
    enum { MINOR = 6, MAJOR = 8, USER = 10, SYSTEM, COUNT }; // fields after the state
    const char *name_end = text ? strrchr(text, ')') : NULL; // the name may hold anything
    int64_t fields[COUNT];
    if (!name_end || strlen(name_end) < sizeof ") S" ||
        read_numbers(name_end + strlen(") S"), fields, COUNT) < COUNT)
        return false;
    *usage = (struct process_usage){fields[USER], fields[SYSTEM], fields[MINOR] + fields[MAJOR],
                                    fields[MAJOR]};
    return true;
}

struct machine_usage usage_parse_machine(const char *text)
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, COUNT };
    int64_t ticks[COUNT];
    if (!text || !g_str_has_prefix(text, "cpu ") ||
        read_numbers(text + strlen("cpu "), ticks, COUNT) < COUNT)
        return (struct machine_usage){NONE, NONE, NONE, NONE};
    struct machine_usage usage = {
        ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFT_IRQ], ticks[STEAL],
        number_after(text, "\nctxt "), number_after(text, "\nprocesses ")};
    for (const char *at = text; (at = strstr(at + 1, "\ncpu"));)
        usage.cpus++;
    return usage;
}

int64_t usage_parse_faults(const char *text)
{
    return number_after(text, "\npgfault ");
}

int64_t usage_parse_pressure(const char *text)
{
    return text && g_str_has_prefix(text, "some ") ? number_after(text, "total=") : NONE;
}
