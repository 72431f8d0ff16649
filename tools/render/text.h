// Lays out a report for a terminal or a pipe. Every function makes its text safe to show, so names
// may be passed as they are. analyzers/words.h formats the figures.
#pragma once

#include "analyzers/words.h"

#include <jansson.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_ALERT };

struct text {
    FILE *out;
    int width;   // in columns
    bool cuts;   // rows are cut at the width, as on a terminal; a pipe gets whole names
    bool colour; // false for a pipe, under NO_COLOR and on a dumb terminal
    bool begun;  // something has been printed
    struct words_clock clock; // the recording's
    size_t rows;      // how many entries of a list to show; SIZE_MAX for all that the JSON has
    bool all_windows; // the user chose the windows of the curves, so none may be left out
};

// For `out`, by what it is and by COLUMNS, NO_COLOR and TERM. Lists are shown whole.
struct text text_for(FILE *out);

// An empty line, unless nothing has been printed yet.
void text_gap(struct text *text);

// A gap, then a title.
void text_heading(struct text *text, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Wraps at spaces. The first line begins with `lead`, and the others are indented as far.
void text_paragraph(struct text *text, enum style style, const char *lead, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// One line of a table, never wrapped. Put names last, since it may be cut.
void text_row(struct text *text, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

// `lead`, then a JSON stack as "leaf < caller < ...", wrapped, and cut after two lines.
void text_stack(struct text *text, const char *lead, const json_t *stack);

// How many of a JSON list's entries to show.
size_t text_rows(const struct text *text, const json_t *list);
