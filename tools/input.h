// Opens the recording that a command is to read.
#pragma once

#include "analyzers/service.h"
#include "schema/error.h"

// As the user typed them; NULL if not given.
struct input_options {
    char *from, *to, *pid, *at;
    gboolean with_command_line;
};

void input_options_clear(struct input_options *options);
typedef struct input_options InputOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InputOptions, input_options_clear)

// Four rows for a command's GOptionEntry table.
// clang-format off
#define INPUT_OPTION_ENTRIES(options) \
    {"pid", 0, 0, G_OPTION_ARG_FILENAME, &(options).pid, "Look at this process only", "PID"}, \
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &(options).from, \
     "Begin at 12s from the start, 14:03:07, or an ISO 8601 time", "TIME"}, \
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &(options).to, \
     "End at such a time", "TIME"}, \
    {"at", 0, 0, G_OPTION_ARG_FILENAME, &(options).at, \
     "Look at 5 s on each side of such a time", "TIME"}
// One more, for a command that calls input_open_to_share.
#define COMMAND_LINE_OPTION_ENTRY(options) \
    {"with-command-line", 0, 0, G_OPTION_ARG_NONE, &(options).with_command_line, \
     "Include the recorded command line, which may hold secrets", NULL}
// clang-format on

struct input {
    char *path;
    struct recording *recording;
    int64_t pid;             // one that the recording has, or NONE
    struct service *service; // NULL until input_analyze
};

// Loads the chosen range of `path`: a recording, or anything that `import` detects. If that is
// NULL, it takes the newest stallscope-*.db in the current folder, else the newest recording there
// by any name, and says which on stderr.
struct input *input_open(const char *path, const struct input_options *options, GError **error);
// The same, for a result that is made to be passed on. Without `with_command_line`, the recording's
// subject is only the program's name, and its notes quote no line of an imported file.
struct input *input_open_to_share(const char *path, const struct input_options *options,
                                  GError **error);
// Makes and returns `service`, of the process that --pid chose or else of all. Call it once.
struct service *input_analyze(struct input *input, struct analysis_options options);
void input_free(struct input *input);
typedef struct input Input;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)
