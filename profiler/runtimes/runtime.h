// A runtime file, parsed: how to recognise a runtime, where to probe it, and what its functions
// mean. docs/runtime-files.md describes the format.
#pragma once

#include "schema/writer.h"

// A group of the file that is applied to each binary of the runtime, by the first word of its name.
enum directive_kind {
    DIRECTIVE_PAUSE,
    DIRECTIVE_STALL,
    DIRECTIVE_CAUSE,
    DIRECTIVE_STOP,
    DIRECTIVE_PROCESSORS,
    DIRECTIVE_TASKS,
    DIRECTIVE_ENVIRONMENT,
    DIRECTIVE_NOTE,
    DIRECTIVE_RELEASE,
};

// Each field is the key of that name. Lists are NULL-terminated; what the file omits is NULL or 0.
struct directive {
    enum directive_kind kind;
    char *title;                          // the whole name of the group: "pause symbols"
    const struct directive *fallback_for; // it is used only where that, and what that stands in
                                          // for, cannot be
    char **needs;                         // symbols that the binary must have
    char **required_by; // symbols that show a binary to have such pauses or stalls

    char **function, **sync;          // symbols
    char **begin, **sync_end, **end;  // sites
    char **restart, **at;             // sites
    enum scope scope;                 // of a pause
    enum evidence evidence;           // of a pause or a stall
    enum kind stall_kind;             // the key `kind`
    char *value, *string;             // operands, read at `at` or where a stall begins
    char *identity, *stack_top;       // operands
    int64_t idle_bits;                // of `value`
    char *text, **names;              // a cause, a note, or words for the environment
    char *variable, *environment;     // a symbol; an environment variable
    char *append, *set, **temp_files; // an environment variable; the key `litter`
    char **keep_for;                  // patterns for words of a command line
    char **unless;                    // words of a command line or an environment
};

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_JVM_ATTACH,
    PROTOCOL_EVENTPIPE,
    PROTOCOL_BEAM_MEMORY,
    PROTOCOL_V8_MEMORY,
    PROTOCOL_CPYTHON_MEMORY,
    PROTOCOL_GO_MEMORY,
};

struct runtime {
    char *name;
    bool is_users; // from a file of the user's, whose symbols may be misspelt
    char **files, **symbols, **sections, **texts; // a binary with any of these is the runtime's
    char **launchers, **loads;                    // commands, and the binaries that they will map
    char *unknown; // what to say of a binary with no usable pause boundary
    enum protocol protocol;
    int64_t stack_bytes; // copied where a pause or a stall begins; 0 for no stack
    GRegex *tiers;       // what to remove from JIT names, or NULL
    uint32_t roles;      // that its frame rules give

    GPtrArray *directives; // struct directive, in the file's order
    GArray *rules;         // struct frame_rule
    GArray *advice;        // struct advice
    GStringChunk *strings; // of the rules and the advice
};

// `source` names the text in messages. Errors are STALL_ERROR_INPUT, and name the line and key.
struct runtime *runtime_parse(const char *source, const char *text, size_t size, GError **error);
void runtime_free(struct runtime *runtime);
typedef struct runtime Runtime;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runtime, runtime_free)

// The compiled-in runtime of that name, or else the file at that path.
struct runtime *runtime_load(const char *name_or_path, GError **error);
// Every compiled-in runtime but `native`, whose rules hold for all programs. It frees its elements.
GPtrArray *runtime_load_all(void);

// Copies the frame rules and the advice into a recording.
void runtime_write(const struct runtime *runtime, struct writer *writer);
// The same for `native` and for the compiled-in runtime `name`, which may be NULL: for importers.
void runtime_write_builtin(const char *name, struct writer *writer);
