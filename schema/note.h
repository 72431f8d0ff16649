// A note is data: a code, a subject and figures. Its words are made here, from its type.
//
// The types are in catalogues: profiler/notes.h, profiler/import/notes.h and tools/notes.h.
#pragma once

#include "schema/rows.h"

// In `words` and `shared_words`:
//   {subject}            the subject
//   {lines}              the figure of that name: text, a whole number, or three digits of another
//   {ghz:.2f}            a number, in that format of printf's
//   {free_bytes:size}    "1.5 GiB"
//   {lines|was|were}     the first if the number is 1, else the second
struct note_type {
    const char *code; // words that narrow it, between dots: "pauses.no-probes". Scripts rely on it
    enum note_kind kind;
    const char *words;
    // Set it if the subject or a figure quotes the user's input, which may hold secrets. A report
    // that is made to be passed on has these words and the code alone.
    const char *shared_words;
    bool is_event; // each one counts: the writer keeps all, and shows none. The caller bounds them
};

// Text if it has `text`, else a number. A name carries its unit. A list ends with a NULL name.
struct note_figure {
    const char *name, *text;
    double number;
};

#define NOTE_NUMBER(name, value) ((struct note_figure){name, .number = (double)(value)})
#define NOTE_TEXT(name, value) ((struct note_figure){name, .text = (value) ?: ""})

// A note's row, with no time and no process. `subject` is what it is about (a file, an option, a
// column), and may be NULL. The row's strings are its type's, or are put in `strings`.
struct note note_make(const struct note_type *type, const char *subject,
                      const struct note_figure *figures, GStringChunk *strings);

// Whether the note's code is `code`, or narrows it: "pauses.no-probes" is a "pauses".
bool note_is(const struct note *note, const char *code);

// Takes out of a note all that it quotes of the user's input.
void note_drop_quotes(struct note *note);
