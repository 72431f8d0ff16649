// A body of code that mappings share, with a cache of what is known at each of its addresses.
#pragma once

#include "profiler/stacks/elf/binary.h"
#include "profiler/stacks/rule.h"

enum code_kind {
    CODE_BINARY,     // an ELF file or the vDSO, by its own addresses
    CODE_JIT,        // all of a process's code that is in no ELF file, by absolute address
    CODE_UNREADABLE, // a file that could not be opened, by offset
    CODE_PROBE,      // the kernel's page for the instructions that uprobes displace
    CODE_KERNEL,     // by absolute address
};

struct site {
    uint64_t address;
    uint32_t frame_id; // 0 until it has been part of a stack
    struct rule rule;  // RULE_UNSET marks a free slot
};

struct code {
    enum code_kind kind;
    char *path;
    struct binary *binary; // for CODE_BINARY
    uint32_t module_id;    // 0 until it has been part of a stack
    bool lacks_names;      // looking further for its names or lines has failed
    unsigned users;        // mappings and other holders

    // Open addressing: a look-up for each frame of each sample is most of unwinding's time.
    struct site *sites;
    size_t site_mask, site_count;
};

// Takes over `binary`, which may be NULL. The caller is its one user.
struct code *code_new(enum code_kind kind, const char *path, struct binary *binary);
struct code *code_ref(struct code *code);
void code_unref(struct code *code);

// Empties the cache, and drops its ids with it.
void code_forget(struct code *code);

// Where `address` is in the cache, or the free slot for it.
static inline struct site *code_slot(const struct code *code, uint64_t address)
{
    size_t index = address * UINT64_C(0x9e3779b97f4a7c15) >> 40; // Fibonacci hashing
    struct site *site;
    do
        site = &code->sites[index++ & code->site_mask];
    while (site->address != address && site->rule.kind != RULE_UNSET);
    return site;
}

// Works out the rule at an address that is not in the cache.
struct site *code_add_site(struct code *code, uint64_t address);

// What is known at `address`. The result is valid until the next call.
static inline struct site *code_site(struct code *code, uint64_t address)
{
    struct site *site = code_slot(code, address);
    return G_LIKELY(site->rule.kind != RULE_UNSET) ? site : code_add_site(code, address);
}
