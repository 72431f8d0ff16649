#include "schema/note.h"

#include <jansson.h>
#include <math.h>

#define EXACT_LIMIT 0x1p53 // a double holds every whole number up to here

static bool is_whole(double number)
{
    return fabs(number) <= EXACT_LIMIT && number == trunc(number);
}

static void append_number(GString *text, double number, const char *style)
{
    if (g_str_equal(style, "size")) {
        g_autofree char *size = g_format_size_full((guint64)number, G_FORMAT_SIZE_IEC_UNITS);
        g_auto(GStrv) parts = g_strsplit(size, "\u00a0", -1);
        g_autofree char *plain = g_strjoinv(" ", parts);
        g_string_append(text, plain);
        return;
    }
    g_autofree char *format = g_strconcat("%",
                                          *style             ? style
                                          : is_whole(number) ? ".0f"
                                                             : ".3g",
                                          NULL);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(text, g_ascii_formatd(digits, sizeof digits, format, number));
}

// `field` is what stands between a pair of braces.
static void append_field(GString *text, const char *field, const char *subject,
                         const struct note_figure *figure)
{
    if (subject && g_str_equal(field, "subject")) {
        g_string_append(text, subject);
        return;
    }
    g_auto(GStrv) parts = g_strsplit_set(field, ":|", 3);
    while (figure->name && g_strcmp0(figure->name, parts[0]) != 0)
        figure++;
    if (!figure->name)
        g_string_append(text, "[unknown]");
    else if (figure->text)
        g_string_append(text, figure->text);
    else if (g_strv_length(parts) == 3)
        g_string_append(text, parts[figure->number == 1 ? 1 : 2]);
    else
        append_number(text, figure->number, parts[1] ? parts[1] : "");
}

static const char *make_words(const char *words, const char *subject,
                              const struct note_figure *figures, GStringChunk *strings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *open, *close; (open = strchr(words, '{')) && (close = strchr(open, '}'));
         words = close + 1) {
        g_autofree char *field = g_strndup(open + 1, (size_t)(close - open - 1));
        g_string_append_len(text, words, open - words);
        append_field(text, field, subject, figures);
    }
    return g_string_chunk_insert(strings, g_string_append(text, words)->str);
}

static json_t *figure_value(const struct note_figure *figure)
{
    if (figure->text) {
        g_autofree char *valid = text_make_valid(figure->text);
        return json_string(valid);
    }
    return is_whole(figure->number)   ? json_integer((json_int_t)figure->number)
           : isfinite(figure->number) ? json_real(figure->number)
                                      : json_null();
}

static const char *make_figures(const struct note_figure *figures, GStringChunk *strings)
{
    if (!figures->name)
        return NULL;
    json_auto_t *object = json_object();
    for (const struct note_figure *figure = figures; figure->name; figure++)
        json_object_set_new(object, figure->name, figure_value(figure));
    g_autofree char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(12));
    return g_string_chunk_insert(strings, text);
}

struct note note_make(const struct note_type *type, const char *subject,
                      const struct note_figure *figures, GStringChunk *strings)
{
    return (struct note){
        .time_ns = NONE,
        .kind = type->kind,
        .text = make_words(type->words, subject, figures, strings),
        .code = type->code,
        .subject = subject ? g_string_chunk_insert(strings, subject) : NULL,
        .figures = make_figures(figures, strings),
        .shared_text =
            type->shared_words ? make_words(type->shared_words, subject, figures, strings) : NULL};
}

bool note_is(const struct note *note, const char *code)
{
    size_t length = strlen(code);
    return note->code && strncmp(note->code, code, length) == 0 &&
           (note->code[length] == '\0' || note->code[length] == '.');
}

void note_drop_quotes(struct note *note)
{
    if (!note->shared_text)
        return;
    note->text = note->shared_text;
    note->subject = note->figures = note->shared_text = NULL;
}
