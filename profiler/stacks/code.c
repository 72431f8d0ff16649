#include "profiler/stacks/code.h"

#include "profiler/stacks/elf/binary_rule.h"

#define FIRST_SLOTS 16
#define SPARSE_SLOTS 4096    // a smaller cache is kept an eighth full, and any other half full
#define SLOT_LIMIT (1 << 18) // 8 MiB; a cache that outgrows it starts afresh

static void reset_sites(struct code *code, size_t slots)
{
    code->sites = g_new0(struct site, slots);
    code->site_mask = slots - 1;
    code->site_count = 0;
}

struct code *code_new(enum code_kind kind, const char *path, struct binary *binary)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){.kind = kind, .path = g_strdup(path), .binary = binary, .users = 1};
    reset_sites(code, FIRST_SLOTS);
    return code;
}

struct code *code_ref(struct code *code)
{
    code->users++;
    return code;
}

void code_unref(struct code *code)
{
    if (!code || --code->users > 0)
        return;
    binary_unref(code->binary);
    g_free(code->sites);
    g_free(code->path);
    g_free(code);
}

void code_forget(struct code *code)
{
    g_free(code->sites);
    reset_sites(code, FIRST_SLOTS);
    code->module_id = 0;
}

static struct rule rule_at(const struct code *code, uint64_t address)
{
    switch (code->kind) {
    case CODE_BINARY:
        return binary_rule(code->binary, address);
    case CODE_JIT:
        return RULE_FRAME_POINTER(RULE_JIT);
    case CODE_UNREADABLE:
        return RULE_FRAME_POINTER(RULE_ASSUMED);
    case CODE_PROBE: // probes stand at entries and returns, where a function has no frame
        return RULE_AT_ENTRY(RULE_ASSUMED);
    default:
        return (struct rule){.kind = RULE_OPAQUE};
    }
}

static void grow(struct code *code)
{
    g_autofree struct site *old = code->sites;
    size_t old_slots = code->site_mask + 1;
    reset_sites(code, MIN(2 * old_slots, SLOT_LIMIT));
    for (size_t i = 0; old_slots < SLOT_LIMIT && i < old_slots; i++) {
        if (old[i].rule.kind != RULE_UNSET) {
            *code_slot(code, old[i].address) = old[i];
            code->site_count++;
        }
    }
}

struct site *code_add_site(struct code *code, uint64_t address)
{
    // A collision costs a mispredicted branch, so a cache is kept sparse while that takes little.
    if (code->site_count * (code->site_mask < SPARSE_SLOTS ? 8 : 2) > code->site_mask)
        grow(code);
    struct site *site = code_slot(code, address);
    *site = (struct site){.address = address, .rule = rule_at(code, address)};
    code->site_count++;
    return site;
}
