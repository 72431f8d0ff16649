// A subcommand, and what subcommands share.
#pragma once

#include "schema/error.h"
#include "schema/rows.h"

enum { EXIT_USAGE = 2, EXIT_CONDITION_HELD = 3 };

struct command {
    const char *name;
    const char *summary;   // one line, for `stallscope --help`
    const char *arguments; // what follows the options: "[FILE]"
    const char *examples;  // lines for the end of its --help
    // argv[0] is the subcommand's name. Returns the exit status. If it sets `error`, main prints
    // it, and turns a status of 0 or 1 into EXIT_USAGE for STALL_ERROR_USAGE and into 1 otherwise.
    int (*run)(int argc, char **argv, GError **error);
};

extern const struct command record_command, watch_command, analyze_command, plot_command,
    report_command, compare_command, import_command, export_command, doctor_command;

// Parses and removes the options, and answers --help. `argv` keeps its first element, then the
// arguments. Use G_OPTION_ARG_FILENAME for text. Errors are STALL_ERROR_USAGE.
bool command_parse(const struct command *command, const GOptionEntry *entries, int *argc,
                   char ***argv, GError **error);

// Reads a duration with a unit (ns, us, µs, ms, s, m, min, h, d); 0 needs none. `what` names the
// option in the message. Errors are STALL_ERROR_USAGE.
bool command_duration(const char *what, const char *text, int64_t *duration_ns, GError **error);

// Reads a whole number from `least` to `most`, likewise.
bool command_number(const char *what, const char *text, int64_t least, int64_t most,
                    int64_t *number, GError **error);

// Finds `text` among the NULL-terminated `names`, likewise.
bool command_choice(const char *what, const char *text, const char *const *names, int *index,
                    GError **error);

// A row for a command's GOptionEntry table, and the reader of its `text`, which may be NULL.
// clang-format off
#define FORMAT_OPTION_ENTRY(text) \
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &(text), "text (the default) or json", "FORMAT"}
// clang-format on
bool command_format(const char *text, bool *as_json, GError **error);

// Reads a size such as 500M or 1.5G, in powers of 1024, likewise.
bool command_size(const char *what, const char *text, int64_t *bytes, GError **error);

// What command_say would print. Free it with g_free.
char *command_message(const char *message);

// Prints "stallscope: " and a line to stderr, with control bytes made visible.
void command_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

// A callback for writer_on_note that says the note.
void command_say_note(const struct note *note, void *unused);
