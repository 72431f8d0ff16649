#include "profiler/import/table/cells.h"

#include "profiler/import/text/date.h"
#include "profiler/import/text/number.h"

#include <string.h>

struct cells *cells_new(void)
{
    struct cells *cells = g_new0(struct cells, 1);
    cells->text = g_string_new(NULL);
    return cells;
}

void cells_free(struct cells *cells)
{
    if (cells)
        g_string_free(cells->text, true);
    g_free(cells);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool begins_with_unit(const char *text)
{
    char word[16] = {0};
    size_t length = strcspn(text, " \t");
    if (length == 0 || length >= sizeof word)
        return false;
    memcpy(word, text, length);
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++)
        if (unit_size(word, dimension))
            return true;
    return false;
}

static const char *end_of_word(const char *start)
{
    const char *end = start;
    struct date date;
    if (date_scan(&end, &date) && (!*end || is_blank(*end)))
        return end;
    end = start + strcspn(start, " \t");
    bool is_number = end > start && g_ascii_isdigit(end[-1]);
    if (end[0] == ' ' && (is_number ? begins_with_unit(end + 1)
                                    : end[1] == '(' || end[1] == '[' ||
                                          (end[1] == '%' && (!end[2] || is_blank(end[2])))))
        return end + 1 + strcspn(end + 1, " \t");
    return end;
}

static const char *end_of_cell(const char *start, char separator)
{
    if (separator == SEPARATOR_BLANKS)
        return end_of_word(start);
    if (separator != SEPARATOR_WIDE_BLANKS)
        return strchrnul(start, separator);
    while (*start && *start != '\t' && !(start[0] == ' ' && is_blank(start[1])))
        start++;
    return start;
}

// Copies up to the closing quote, and returns what follows it; NULL if there is none.
static const char *copy_quoted(const char *from, char **to)
{
    for (from++; *from; from++) {
        if (*from == '"' && *++from != '"')
            return from;
        *(*to)++ = *from;
    }
    return NULL;
}

void cells_split(struct cells *cells, const char *row, char separator)
{
    cells->count = 0;
    cells->open = false;
    if (*row == '#' || g_str_has_prefix(row, "```") || !row[strspn(row, "-=+|: \t")])
        return;
    bool by_blanks = separator_is_blank(separator);
    // Each cell is no longer than its part of the row, and takes one byte more.
    char *to = g_string_set_size(cells->text, strlen(row) + COLUMN_LIMIT + 2)->str;
    for (size_t count = 0; row && count <= COLUMN_LIMIT; count++) {
        char *start = to;
        while (is_blank(*row) && (by_blanks || *row != separator))
            row++;
        if (*row == '"')
            row = copy_quoted(row, &to);
        cells->open = !row;
        if (row) {
            bool quoted = to != start;
            const char *end = quoted && by_blanks ? row : end_of_cell(row, separator);
            to = mempcpy(to, row, end - row);
            row = *end ? end + !by_blanks : NULL;
        }
        *to++ = 0;
        cells->at[count] = g_strstrip(start);
        if (*cells->at[count])
            cells->count = count + 1;
    }
}
