// Keeps a log's records until their order is known: in memory, and past a few megabytes in a
// nameless file in $TMPDIR. All writing comes before any reading.
#pragma once

#include "profiler/import/job.h"
#include "profiler/import/jvm/jvm_line.h"

struct jvm_record {
    uint32_t bytes; // that it takes in the spool
    uint32_t piece; // its number
    int64_t line_number;
    int64_t time_ns; // on its piece's clock
    struct jvm_line line;
};

struct jvm_spool;

// A fault of the file fails the job.
struct jvm_spool *jvm_spool_new(struct job *job);
void jvm_spool_free(struct jvm_spool *spool);

// The offset that the next record will have.
int64_t jvm_spool_end(const struct jvm_spool *spool);
void jvm_spool_write(struct jvm_spool *spool, struct jvm_record *record);

// Reads the next record of `piece` from `*offset` on and before `end`, and moves `*offset` past it.
bool jvm_spool_read(struct jvm_spool *spool, uint32_t piece, int64_t *offset, int64_t end,
                    struct jvm_record *record);
