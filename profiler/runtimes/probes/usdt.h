// Statically defined probes, as <sys/sdt.h> leaves them in a binary's notes.
#pragma once

#include "profiler/stacks/elf/binary.h"

struct usdt {
    uint64_t address;
    uint64_t semaphore;    // the address of a counter that must be raised for it to fire; or 0
    const char *arguments; // operands with spaces between; it lives as long as the binary
};

// Every site (struct usdt) of the probe "provider:name". Inlining can make several.
GArray *usdt_find(struct binary *binary, const char *probe);
