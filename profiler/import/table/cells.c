#include "profiler/import/table/cells.h"

#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"
#include "profiler/import/text/unit.h"

struct cells *cells_new(void)
{
    struct cells *cells = g_new0(struct cells, 1);
    cells->text = g_string_new(NULL);
    csv_init(&cells->parser, 0);
    csv_set_blk_size(&cells->parser, 1 << 16);
    return cells;
}

void cells_free(struct cells *cells)
{
    if (!cells)
        return;
    csv_free(&cells->parser);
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

static const char *end_of_aligned_cell(const char *start, char separator)
{
    if (*start == '"') {
        while (*start == '"') {
            start = strchrnul(start + 1, '"');
            start += *start != 0;
        }
        return start;
    }
    if (separator == SEPARATOR_BLANKS)
        return end_of_word(start);
    while (*start && *start != '\t' && !(start[0] == ' ' && is_blank(start[1])))
        start++;
    return start;
}

static void add_cell(void *text, size_t length, void *data)
{
    struct cells *cells = data;
    if (cells->split > COLUMN_LIMIT)
        return;
    char *cell = cells->text->str + cells->text->len;
    g_string_append_c(g_string_append_len(cells->text, text, (gssize)length), 0);
    cells->at[cells->split++] = g_strstrip(cell);
    if (*cell)
        cells->count = cells->split;
}

static void parse(struct cells *cells, const char *text, size_t length, char separator)
{
    csv_set_delim(&cells->parser, separator);
    csv_set_opts(&cells->parser, 0);
    csv_parse(&cells->parser, text, length, add_cell, NULL, cells);
    // Strict only here, to learn of an open quote.
    csv_set_opts(&cells->parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&cells->parser, add_cell, NULL, cells) == 0)
        return;
    csv_set_opts(&cells->parser, 0);
    csv_fini(&cells->parser, add_cell, NULL, cells);
    cells->misquoted = true;
    for (size_t i = 0; i < length; i++)
        cells->open ^= text[i] == '"';
}

void cells_split(struct cells *cells, const char *row, char separator)
{
    cells->count = cells->split = 0;
    cells->open = cells->misquoted = false;
    if (*row == '#' || g_str_has_prefix(row, "```") || !row[strspn(row, "-=+|: \t")])
        return;
    // It must not move: each cell is no longer than its part of the row, and takes one byte more.
    g_string_truncate(g_string_set_size(cells->text, strlen(row) + COLUMN_LIMIT + 2), 0);
    if (!separator_is_blank(separator)) {
        parse(cells, row, strlen(row), separator);
        return;
    }
    for (scan_blanks(&row); *row && cells->split <= COLUMN_LIMIT; scan_blanks(&row)) {
        const char *start = row;
        row = end_of_aligned_cell(start, separator);
        parse(cells, start, row - start, '\n');
    }
}
