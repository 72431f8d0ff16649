// What a hit on a set of uprobes has to bring back, besides the registers.
//
// The kernel does not tell a program which uprobe of its event has fired, and the address differs
// from process to process. So a place is an offset in a page, and it lists what any uprobe at that
// offset needs. The recorder tells them apart.
#pragma once

#include <stdint.h>

#define UPROBE_PAGE_BYTES 4096
#define UPROBE_WORD_LIMIT 12
#define UPROBE_OUTPUT_LIMIT 65536 // one for each listener and CPU

struct uprobe_word {
    int64_t base; // where a register lies among the saved ones, in bytes
    int64_t displacement;
};

struct uprobe_place {
    uint32_t page_offset;
    uint32_t word_count;
    struct uprobe_word words[UPROBE_WORD_LIMIT]; // a hit's raw bytes are these, in order
};

struct uprobe_key {
    uint32_t first_output; // the listener's, for CPU 0; it is its program's cookie
    uint32_t page_offset;
};
