#include "profiler/stacks/spin/disassembly.h"

#include "profiler/host/remote.h"

#include <gelf.h>

#define INSTRUCTION_LIMIT 32768 // about 4 MiB
#define FUNCTION_LIMIT_BYTES 16384
#define SEGMENT_LIMIT 16
#define JIT_LIFETIME_NS (2 * NS_PER_S) // a JIT reuses its memory without a word
#define BLOCK_BYTES 256                // JIT code is read in aligned blocks, two at a time

struct disassembly {
    struct decoder *decoder;
    const struct space *space;
    pid_t tid;
    GHashTable *instructions; // by address
    GHashTable *targets;      // what each slot that is jumped through held
    int64_t now_ns, jit_read_ns;
    uint64_t block_address;
    size_t block_bytes;
    uint8_t block[2 * BLOCK_BYTES];
};

struct disassembly *disassembly_new(struct decoder *decoder, const struct space *space)
{
    struct disassembly *disassembly = g_new(struct disassembly, 1);
    *disassembly = (struct disassembly){
        decoder, space, .instructions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .targets = g_hash_table_new(NULL, NULL)};
    return disassembly;
}

void disassembly_free(struct disassembly *disassembly)
{
    if (!disassembly)
        return;
    g_hash_table_unref(disassembly->instructions);
    g_hash_table_unref(disassembly->targets);
    g_free(disassembly);
}

void disassembly_forget(struct disassembly *disassembly)
{
    g_hash_table_remove_all(disassembly->instructions);
    g_hash_table_remove_all(disassembly->targets);
    disassembly->jit_read_ns = 0;
    disassembly->block_bytes = 0;
}

void disassembly_follow(struct disassembly *disassembly, pid_t tid, int64_t time_ns)
{
    disassembly->tid = tid;
    disassembly->now_ns = time_ns;
    if (g_hash_table_size(disassembly->instructions) > INSTRUCTION_LIMIT ||
        (disassembly->jit_read_ns && time_ns - disassembly->jit_read_ns > JIT_LIFETIME_NS))
        disassembly_forget(disassembly);
}

static size_t read_memory(const struct disassembly *disassembly, uint64_t address, void *buffer,
                          size_t size)
{
    return remote_copy(disassembly->tid, address, buffer, size);
}

static size_t read_code(struct disassembly *disassembly, uint64_t address,
                        uint8_t code[CODE_WINDOW_BYTES])
{
    address -= address % instruction_set.alignment;
    const struct mapping *mapping = space_find(disassembly->space, address);
    if (!mapping)
        return 0;
    if (mapping->binary)
        return binary_read(mapping->binary, address - mapping->bias, code, CODE_WINDOW_BYTES);

    size_t offset = address % BLOCK_BYTES;
    if (!disassembly->block_bytes || disassembly->block_address != address - offset) {
        disassembly->block_address = address - offset;
        disassembly->block_bytes =
            read_memory(disassembly, disassembly->block_address, disassembly->block,
                        MIN(sizeof disassembly->block, mapping->end - disassembly->block_address));
        disassembly->jit_read_ns =
            disassembly->jit_read_ns ? disassembly->jit_read_ns : disassembly->now_ns;
    }
    size_t size = MIN(CODE_WINDOW_BYTES, MAX(disassembly->block_bytes, offset) - offset);
    memcpy(code, disassembly->block + offset, size);
    return size;
}

const struct instruction *disassembly_at(struct disassembly *disassembly, uint64_t address)
{
    struct instruction *instruction =
        g_hash_table_lookup(disassembly->instructions, GSIZE_TO_POINTER(address));
    if (instruction)
        return instruction;
    uint8_t code[CODE_WINDOW_BYTES];
    size_t size = read_code(disassembly, address, code);
    instruction = g_new(struct instruction, 1);
    *instruction = decoder_read(disassembly->decoder, code, size, address);
    if (instruction_set.inline_helper && instruction->operation == OP_CALL &&
        instruction->to.kind == OPERAND_CONSTANT)
        instruction_set.inline_helper(
            instruction, code, read_code(disassembly, (uint64_t)instruction->to.constant, code));
    g_hash_table_insert(disassembly->instructions, GSIZE_TO_POINTER(address), instruction);
    return instruction;
}

bool disassembly_peek(struct disassembly *disassembly, uint64_t address, uint64_t *pointer)
{
    return read_memory(disassembly, address, pointer, sizeof *pointer) == sizeof *pointer;
}

bool disassembly_constant(const struct disassembly *disassembly, uint64_t pc, uint64_t address,
                          void *buffer, size_t size)
{
    const struct mapping *mapping = space_find(disassembly->space, pc);
    Elf *elf = mapping && mapping->binary ? binary_elf(mapping->binary) : NULL;
    GElf_Phdr segment;
    for (int i = 0; elf && i < SEGMENT_LIMIT && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) &&
            address - mapping->bias - segment.p_vaddr < segment.p_filesz)
            return binary_read(mapping->binary, address - mapping->bias, buffer, size) == size;
    return false;
}

// Code that is reached by an indirect jump may begin with a mark that does nothing.
static const struct instruction *first_at(struct disassembly *disassembly, uint64_t address)
{
    const struct instruction *first = disassembly_at(disassembly, address);
    return first->operation == OP_NOP ? disassembly_at(disassembly, instruction_end(first)) : first;
}

uint64_t disassembly_target(struct disassembly *disassembly, const struct instruction *instruction)
{
    const struct machine_operand *to = &instruction->to;
    if (to->kind == OPERAND_CONSTANT)
        return (uint64_t)to->constant;
    if (to->kind != OPERAND_MEMORY || to->base != NO_REGISTER || to->index != NO_REGISTER)
        return 0;
    void *slot = GSIZE_TO_POINTER(to->constant);
    uint64_t target = GPOINTER_TO_SIZE(g_hash_table_lookup(disassembly->targets, slot));
    if (!target && disassembly_peek(disassembly, (uint64_t)to->constant, &target) &&
        !first_at(disassembly, target)->binds_lazily)
        g_hash_table_insert(disassembly->targets, slot, GSIZE_TO_POINTER(target));
    return target;
}

static bool find_function(const struct disassembly *disassembly, uint64_t address,
                          struct binary_symbol *function)
{
    const struct mapping *mapping = space_find(disassembly->space, address);
    if (!mapping || !mapping->binary ||
        !binary_function_at(mapping->binary, address - mapping->bias, function))
        return false;
    function->address += mapping->bias;
    return true;
}

const char *disassembly_name(const struct disassembly *disassembly, uint64_t address)
{
    struct binary_symbol function;
    return find_function(disassembly, address, &function) ? function.name : NULL;
}

const char *disassembly_callee(struct disassembly *disassembly, const struct instruction *call)
{
    uint64_t target = disassembly_target(disassembly, call);
    const struct instruction *first = first_at(disassembly, target);
    if (first->operation == OP_JUMP)
        target = disassembly_target(disassembly, first);
    return disassembly_name(disassembly, target);
}

bool disassembly_is_vdso(const struct disassembly *disassembly, uint64_t address)
{
    const struct mapping *mapping = space_find(disassembly->space, address);
    return mapping && g_str_equal(mapping->path, "[vdso]");
}

GPtrArray *disassembly_function(struct disassembly *disassembly, uint64_t address)
{
    GPtrArray *instructions = g_ptr_array_new();
    struct binary_symbol function;
    if (!find_function(disassembly, address, &function) || function.size > FUNCTION_LIMIT_BYTES)
        return instructions;
    for (uint64_t offset = 0; offset < function.size;) {
        const struct instruction *instruction =
            disassembly_at(disassembly, function.address + offset);
        if (!instruction->bytes)
            break;
        g_ptr_array_add(instructions, (void *)instruction);
        offset += instruction->bytes;
    }
    return instructions;
}
