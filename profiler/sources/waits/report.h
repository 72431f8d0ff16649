// Reads a struct wait_message and what follows it. Pure.
#pragma once

#include "profiler/bpf/waits/messages.h"
#include "profiler/sources/waits/syscalls.h"
#include "profiler/stacks/stacks.h"

struct wait_report {
    struct wait_message message;
    bool has_place;
    struct capture capture; // it points into the bytes, and into `chain`
    struct syscall syscall;
    const char *name; // the file's, as struct place has it
    uint64_t chain[PLACE_KERNEL_FRAMES + PLACE_USER_FRAMES + 2];
};

// False if the message is malformed. `bytes` need not be aligned.
bool report_read(struct wait_report *report, const uint8_t *bytes, size_t size);

// The descriptor that the thread waited on, or NONE.
int64_t report_descriptor(const struct wait_report *report);

// What it slept on. False if that is unknown. `name` is left empty if it has none.
bool report_resource(const struct wait_report *report, enum resource_kind *kind, GString *name);

const char *lock_kind_name(enum lock_kind kind);

// Fills in `options->descriptor_rules`.
void report_set_rules(struct wait_options *options);
