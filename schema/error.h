// The one error domain. A message says what failed, on what, and the remedy if there is one.
#pragma once

#include <glib.h>
#include <stdbool.h>

#define STALL_ERROR (stall_error_quark())

enum stall_error {
    STALL_ERROR_FAILED,       // anything else
    STALL_ERROR_USAGE,        // the command line is wrong
    STALL_ERROR_RECORDING,    // a recording cannot be read or written
    STALL_ERROR_DAMAGED,      // its contents are wrong; the caller knows the remedy, and adds it
    STALL_ERROR_NOT_DATABASE, // the file is not SQLite at all, so it may be something to import
    STALL_ERROR_BUSY,         // another process holds the recording; try again
    STALL_ERROR_INPUT,        // a file from outside is malformed
    STALL_ERROR_PERMISSION,   // more privileges would help
    STALL_ERROR_NO_MEMORY,    // a ring is over the limit on locked memory
    STALL_ERROR_UNSUPPORTED,  // this kernel, machine or build lacks it
    STALL_ERROR_NO_COMMAND,   // the command to launch does not exist
    STALL_ERROR_BAD_COMMAND,  // it exists and cannot be run
};

GQuark stall_error_quark(void);

// The errno `cause` of a failure to make or write a file, in words, with its remedy.
const char *stall_file_trouble(int cause);

// Adds to the message of `error`, which may be NULL or unset.
void stall_suffix_error(GError **error, const char *suffix);

// Sets `error` and is false, so that a failure is one statement: `return stall_fail(...)`.
#define stall_fail(error, code, ...) (g_set_error(error, STALL_ERROR, code, __VA_ARGS__), false)
