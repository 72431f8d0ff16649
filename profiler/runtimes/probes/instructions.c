#include "profiler/runtimes/probes/instructions.h"

#include "profiler/arch/arch.h"

#include <gelf.h>

#define FUNCTION_LIMIT_BYTES (1 << 20)
// An instruction, and those after it that bear on whether it takes a probe.
#define CONTEXT_BYTES 128

static int compare_step(const void *address, const void *step)
{
    uint64_t a = *(const uint64_t *)address, b = ((const struct step *)step)->address;
    return (a > b) - (a < b);
}

const struct step *instructions_at(const GArray *steps, uint64_t address)
{
    return bsearch(&address, steps->data, steps->len, sizeof(struct step), compare_step);
}

bool function_contains(const struct binary_symbol *function, uint64_t address)
{
    return address - function->address < function->size;
}

bool instructions_are_native(struct binary *binary)
{
    GElf_Ehdr header;
    return gelf_getehdr(binary_elf(binary), &header) && header.e_machine == arch.elf_machine &&
           header.e_ident[EI_CLASS] == ELFCLASS64;
}

static bool is_code_segment(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

static bool is_native_code(struct binary *binary, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++)
        if (is_code_segment(&segment) && address - segment.p_vaddr < segment.p_filesz)
            return instructions_are_native(binary);
    return false;
}

bool instructions_decode_one(struct binary *binary, uint64_t address, struct step *step)
{
    uint8_t bytes[CONTEXT_BYTES];
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    if (is_native_code(binary, address))
        decoder_decode(bytes, binary_read(binary, address, bytes, sizeof bytes), address, steps);
    if (steps->len == 0)
        return false;
    *step = g_array_index(steps, struct step, 0);
    return true;
}

GArray *instructions_decode(struct binary *binary, const struct binary_symbol *function)
{
    size_t size = function->size;
    if (size == 0 || size > FUNCTION_LIMIT_BYTES || !is_native_code(binary, function->address))
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(size);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    bool is_sound = binary_read(binary, function->address, bytes, size) == size &&
                    decoder_decode(bytes, size, function->address, steps) &&
                    decoder_is_sound(steps, function, bytes);
    return is_sound ? g_steal_pointer(&steps) : NULL;
}

bool instructions_may_jump_to(const GArray *steps, uint64_t address)
{
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (step->flow == FLOW_SWITCH || step->flow == FLOW_INDIRECT ||
            (step->flow == FLOW_JUMP && step->target == address))
            return true;
    }
    return false;
}

bool functions_have_entry(const GArray *functions, uint64_t address)
{
    for (guint i = 0; i < functions->len; i++)
        if (g_array_index(functions, struct binary_symbol, i).address == address)
            return true;
    return false;
}

static void scan_segment(struct binary *binary, const GElf_Phdr *segment, const GArray *functions,
                         enum flow flow, GArray *ends)
{
    uint8_t chunk[1 << 16];
    for (uint64_t at = segment->p_vaddr; at - segment->p_vaddr < segment->p_filesz;
         at += sizeof chunk - BRANCH_OVERLAP_BYTES) {
        size_t got = binary_read(binary, at, chunk, sizeof chunk);
        if (got <= BRANCH_OVERLAP_BYTES)
            return;
        decoder_find_branches(chunk, got, at, flow, functions, ends);
    }
}

GArray *instructions_find_branches(struct binary *binary, const GArray *functions, enum flow flow)
{
    GArray *ends = g_array_new(false, false, sizeof(uint64_t));
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++)
        if (is_code_segment(&segment))
            scan_segment(binary, &segment, functions, flow, ends);
    return ends;
}
