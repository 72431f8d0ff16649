// Tells which format a file has.
#pragma once

#include "profiler/import/job.h"

// The format that the first bytes show, or NULL for what may be text. It fails the job for a file
// that is known and cannot be imported.
const struct format *detect_binary(struct job *job);

// The format of the lines ahead, or NULL. None is consumed. Only `at_start` of a file may it be a
// table.
const struct format *detect_text(struct job *job, bool at_start);

// The format of text that `type`, one of import_types, names; or the binary one if it has no other.
const struct format *detect_named(const char *type);
