#include "tools/command.h"

#include "profiler/import/text/unit.h"
#include "tools/render/terminal_text.h"

#include <math.h>
#include <stdio.h>

bool command_parse(const struct command *command, const GOptionEntry *entries, int *argc,
                   char ***argv, GError **error)
{
    g_autofree char *program = g_strconcat("stallscope ", command->name, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples);
    g_option_context_add_main_entries(context, entries, NULL);
    // What follows a command to launch is that command's own.
    g_option_context_set_strict_posix(context, strstr(command->arguments, "COMMAND") != NULL);

    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, argc, argv, &cause)) {
        cause->message[0] = g_ascii_tolower(cause->message[0]);
        return stall_fail(error, STALL_ERROR_USAGE, "%s; see '%s --help'", cause->message, program);
    }
    // GLib keeps the separator if an argument after it looks like an option.
    if (*argc > 1 && g_str_equal((*argv)[1], "--")) {
        memmove(*argv + 1, *argv + 2, (size_t)(*argc - 1) * sizeof **argv);
        --*argc;
    }
    return true;
}

// The number that begins `text`, or NAN. It has digits and a point only: strtod alone would also
// take hexadecimal, exponents and "inf".
static double read_quantity(const char *text, const char **unit)
{
    size_t length = strspn(text, "0123456789.");
    g_autofree char *digits = g_strndup(text, length);
    char *end;
    double number = g_ascii_strtod(digits, &end);
    *unit = text + length + strspn(text + length, " ");
    return length > 0 && !*end ? number : NAN;
}

bool command_duration(const char *what, const char *text, int64_t *duration_ns, GError **error)
{
    const char *unit;
    double number = read_quantity(text, &unit);
    double unit_ns = unit_size(number == 0 && !*unit ? "s" : unit, DIMENSION_TIME);
    if (isnan(number) || !unit_ns || g_ascii_isupper(*unit)) // 500M is a size
        return stall_fail(error, STALL_ERROR_USAGE,
                          "%s: '%s' is not a duration; give a number and a unit, as in 500us, "
                          "10ms, 1.5s or 2m",
                          what, text);
    if (number * unit_ns > 1e18)
        return stall_fail(error, STALL_ERROR_USAGE, "%s: '%s' is over 30 years", what, text);
    *duration_ns = llround(number * unit_ns);
    return true;
}

bool command_size(const char *what, const char *text, int64_t *bytes, GError **error)
{
    static const char letters[] = "KMGT";
    const char *unit;
    double number = read_quantity(text, &unit);
    const char *letter = *unit ? strchr(letters, g_ascii_toupper(*unit)) : NULL;
    if (letter) {
        number = ldexp(number, 10 * (int)(letter - letters + 1));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    if (isnan(number) || (*unit && g_ascii_strcasecmp(unit, "B") != 0) || number > 1e18)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "%s: '%s' is not a size; give a number and a unit, as in 500M or 1.5G",
                          what, text);
    *bytes = llround(number);
    return true;
}

bool command_number(const char *what, const char *text, int64_t least, int64_t most,
                    int64_t *number, GError **error)
{
    if (g_ascii_string_to_signed(text, 10, least, most, number, NULL))
        return true;
    return stall_fail(error, STALL_ERROR_USAGE,
                      "%s: '%s' is not a whole number from %" G_GINT64_FORMAT
                      " to %" G_GINT64_FORMAT,
                      what, text, least, most);
}

bool command_choice(const char *what, const char *text, const char *const *names, int *index,
                    GError **error)
{
    *index = names_find(names, text);
    if (*index >= 0)
        return true;
    g_autofree char *choices = g_strjoinv(", ", (char **)names);
    return stall_fail(error, STALL_ERROR_USAGE, "%s: '%s' is not one of %s", what, text, choices);
}

bool command_format(const char *text, bool *as_json, GError **error)
{
    static const char *const formats[] = {"text", "json", NULL};
    int index;
    *as_json = g_strcmp0(text, "json") == 0;
    return !text || command_choice("--format", text, formats, &index, error);
}

char *command_message(const char *message)
{
    g_autofree char *safe = terminal_text(message);
    return g_strconcat("stallscope: ", safe, "\n", NULL);
}

void command_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = command_message(line);
    fputs(message, stderr);
}

void command_say_note(const struct note *note, G_GNUC_UNUSED void *unused)
{
    command_say("%s%s", note->kind == NOTE_WARNING ? "warning: " : "", note->text);
}
