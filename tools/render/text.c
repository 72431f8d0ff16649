#include "tools/render/text.h"

#include "tools/render/terminal_text.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 30, WIDEST = 100, STACK_LINES = 2 };

struct text text_for(FILE *out)
{
    bool terminal = isatty(fileno(out));
    const char *no_colour = g_getenv("NO_COLOR"), *columns = g_getenv("COLUMNS");
    struct winsize size = {0};
    int64_t width = WIDEST;
    if (!(columns && g_ascii_string_to_signed(columns, 10, 1, 10000, &width, NULL)) && terminal &&
        ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        width = size.ws_col;
    return (struct text){
        .out = out,
        .width = (int)MAX(width, NARROWEST),
        .cuts = terminal,
        .colour = terminal && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb"),
        .rows = SIZE_MAX,
    };
}

// The end of the longest start of `line` that fits in `room` columns.
static const char *fitting_end(const char *line, int room)
{
    for (; *line; line = g_utf8_next_char(line)) {
        gunichar c = g_utf8_get_char(line);
        room -= g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
        if (room < 0)
            break;
    }
    return line;
}

// Prints one line: the lead, then `length` bytes in a style, then `tail`.
static void put_line(struct text *text, const char *lead, enum style style, const char *line,
                     ptrdiff_t length, const char *tail)
{
    static const char *const codes[] = {
        [STYLE_STRONG] = "\033[1m", [STYLE_FAINT] = "\033[2m", [STYLE_ALERT] = "\033[1;31m"};
    bool styled = text->colour && style != STYLE_PLAIN;
    fprintf(text->out, "%s%s%.*s%s%s\n", lead, styled ? codes[style] : "", (int)length, line, tail,
            styled ? "\033[0m" : "");
    text->begun = true;
}

// Where to end a line of prose. A word that is too long is not broken.
static const char *line_end(const char *line, int room)
{
    const char *end = fitting_end(line, room);
    if (!*end)
        return end;
    for (const char *space = end; space > line; space--) {
        // A figure stays with its unit, which is a word of one or two letters.
        bool before_unit = g_ascii_isdigit(space[-1]) && strcspn(space + 1, " ,.;)") <= 2;
        if (*space == ' ' && !before_unit)
            return space;
    }
    return strchrnul(end, ' ');
}

static void put_wrapped(struct text *text, enum style style, const char *lead, const char *line,
                        int most_lines)
{
    g_autofree char *safe_lead = terminal_text(lead);
    int lead_width = (int)g_utf8_strlen(safe_lead, -1);
    // A lead that leaves too little room gets a line of its own.
    if (lead_width > text->width - NARROWEST / 2) {
        const char *end = fitting_end(safe_lead, text->cuts ? text->width : INT_MAX);
        put_line(text, "", STYLE_PLAIN, safe_lead, end - safe_lead, "");
        lead_width = 4;
        g_strlcpy(safe_lead, "    ", strlen(safe_lead) + 1);
    }
    g_autofree char *indent = g_strnfill(lead_width, ' ');
    int room = MAX(MIN(text->width, WIDEST) - lead_width, NARROWEST / 2);
    for (int number = 1; number <= most_lines && (*line || number == 1); number++) {
        bool cut = number == most_lines && *fitting_end(line, room);
        const char *end = line_end(line, cut ? room - 4 : room);
        bool overflows = text->cuts && fitting_end(line, cut ? room - 4 : room) < end;
        put_line(text, number == 1 ? safe_lead : indent, style, line,
                 (overflows ? fitting_end(line, room - 3) : end) - line,
                 overflows     ? "..."
                 : cut && *end ? " ..."
                               : "");
        line = end + strspn(end, " ");
    }
}

G_GNUC_PRINTF(1, 0) static char *format_safely(const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    return terminal_text(raw);
}

void text_gap(struct text *text)
{
    if (text->begun)
        fputc('\n', text->out);
}

void text_heading(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_safely(format, arguments);
    va_end(arguments);
    text_gap(text);
    put_wrapped(text, STYLE_STRONG, "", line, INT_MAX - 1);
}

void text_paragraph(struct text *text, enum style style, const char *lead, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_safely(format, arguments);
    va_end(arguments);
    put_wrapped(text, style, lead, line, INT_MAX - 1);
}

void text_row(struct text *text, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = format_safely(format, arguments);
    va_end(arguments);
    bool cut = text->cuts && *fitting_end(line, text->width);
    const char *end = cut ? fitting_end(line, text->width - 3) : line + strlen(line);
    put_line(text, "", style, line, end - line, cut ? "..." : "");
}

void text_stack(struct text *text, const char *lead, const json_t *stack)
{
    g_autoptr(GString) names = g_string_new(json_array_size(stack) ? NULL : "[unknown]");
    for (size_t i = 0; i < json_array_size(stack); i++)
        g_string_append_printf(names, "%s%s", i ? " < " : "",
                               json_string_value(json_array_get(stack, i)));
    g_autofree char *line = terminal_text(names->str);
    put_wrapped(text, STYLE_PLAIN, lead, line, STACK_LINES);
}

size_t text_rows(const struct text *text, const json_t *list)
{
    return MIN(json_array_size(list), text->rows);
}
