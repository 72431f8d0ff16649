#include "profiler/stacks/spin/listing.h"

#include <gelf.h>
#include <sys/uio.h>

#define INSTRUCTION_LIMIT 32768 // about 3 MiB
#define FUNCTION_LIMIT_BYTES 16384
#define SEGMENT_LIMIT 16
#define JIT_LIFETIME_NS (2 * NS_PER_S) // a JIT reuses its memory without a word
#define BLOCK_BYTES 256                // JIT code is read in aligned blocks, two at a time

struct listing {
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

struct listing *listing_new(struct decoder *decoder, const struct space *space)
{
    struct listing *listing = g_new(struct listing, 1);
    *listing = (struct listing){decoder, space,
                                .instructions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .targets = g_hash_table_new(NULL, NULL)};
    return listing;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    g_hash_table_unref(listing->instructions);
    g_hash_table_unref(listing->targets);
    g_free(listing);
}

void listing_forget(struct listing *listing)
{
    g_hash_table_remove_all(listing->instructions);
    g_hash_table_remove_all(listing->targets);
    listing->jit_read_ns = 0;
    listing->block_bytes = 0;
}

void listing_follow(struct listing *listing, pid_t tid, int64_t time_ns)
{
    listing->tid = tid;
    listing->now_ns = time_ns;
    if (g_hash_table_size(listing->instructions) > INSTRUCTION_LIMIT ||
        (listing->jit_read_ns && time_ns - listing->jit_read_ns > JIT_LIFETIME_NS))
        listing_forget(listing);
}

static size_t read_memory(const struct listing *listing, uint64_t address, void *buffer,
                          size_t size)
{
    ssize_t got = process_vm_readv(listing->tid, &(struct iovec){buffer, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAX(got, 0);
}

static size_t read_code(struct listing *listing, uint64_t address,
                        uint8_t code[INSTRUCTION_BYTES_LIMIT])
{
    const struct mapping *mapping = space_find(listing->space, address);
    if (!mapping)
        return 0;
    if (mapping->binary)
        return binary_read(mapping->binary, address - mapping->bias, code, INSTRUCTION_BYTES_LIMIT);

    size_t offset = address % BLOCK_BYTES;
    if (!listing->block_bytes || listing->block_address != address - offset) {
        listing->block_address = address - offset;
        listing->block_bytes =
            read_memory(listing, listing->block_address, listing->block,
                        MIN(sizeof listing->block, mapping->end - listing->block_address));
        listing->jit_read_ns = listing->jit_read_ns ? listing->jit_read_ns : listing->now_ns;
    }
    size_t size = MIN(INSTRUCTION_BYTES_LIMIT, MAX(listing->block_bytes, offset) - offset);
    memcpy(code, listing->block + offset, size);
    return size;
}

const struct instruction *listing_at(struct listing *listing, uint64_t address)
{
    struct instruction *instruction =
        g_hash_table_lookup(listing->instructions, GSIZE_TO_POINTER(address));
    if (instruction)
        return instruction;
    uint8_t code[INSTRUCTION_BYTES_LIMIT];
    size_t size = read_code(listing, address, code);
    instruction = g_new(struct instruction, 1);
    *instruction = decoder_read(listing->decoder, code, size, address);
    g_hash_table_insert(listing->instructions, GSIZE_TO_POINTER(address), instruction);
    return instruction;
}

bool listing_peek(struct listing *listing, uint64_t address, uint64_t *pointer)
{
    return read_memory(listing, address, pointer, sizeof *pointer) == sizeof *pointer;
}

bool listing_constant(const struct listing *listing, uint64_t pc, uint64_t address, void *buffer,
                      size_t size)
{
    const struct mapping *mapping = space_find(listing->space, pc);
    Elf *elf = mapping && mapping->binary ? binary_elf(mapping->binary) : NULL;
    GElf_Phdr segment;
    for (int i = 0; elf && i < SEGMENT_LIMIT && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) &&
            address - mapping->bias - segment.p_vaddr < segment.p_filesz)
            return binary_read(mapping->binary, address - mapping->bias, buffer, size) == size;
    return false;
}

// Code that is reached by an indirect jump may begin with a mark that does nothing.
static const struct instruction *first_at(struct listing *listing, uint64_t address)
{
    const struct instruction *first = listing_at(listing, address);
    return first->operation == OP_NOP ? listing_at(listing, instruction_end(first)) : first;
}

// Until lazy binding has filled it in, a slot leads to code that pushes the slot's number.
static bool is_unbound(struct listing *listing, uint64_t target)
{
    const struct instruction *first = first_at(listing, target);
    return first->operation == OP_PUSH && first->to.kind == OPERAND_CONSTANT;
}

uint64_t listing_target(struct listing *listing, const struct instruction *instruction)
{
    const struct machine_operand *to = &instruction->to;
    if (to->kind == OPERAND_CONSTANT)
        return (uint64_t)to->constant;
    if (to->kind != OPERAND_MEMORY || to->base != NO_REGISTER || to->index != NO_REGISTER)
        return 0;
    void *slot = GSIZE_TO_POINTER(to->constant);
    uint64_t target = GPOINTER_TO_SIZE(g_hash_table_lookup(listing->targets, slot));
    if (!target && listing_peek(listing, (uint64_t)to->constant, &target) &&
        !is_unbound(listing, target))
        g_hash_table_insert(listing->targets, slot, GSIZE_TO_POINTER(target));
    return target;
}

static bool find_function(const struct listing *listing, uint64_t address,
                          struct binary_symbol *function)
{
    const struct mapping *mapping = space_find(listing->space, address);
    if (!mapping || !mapping->binary ||
        !binary_function_at(mapping->binary, address - mapping->bias, function))
        return false;
    function->address += mapping->bias;
    return true;
}

const char *listing_callee(struct listing *listing, const struct instruction *call)
{
    uint64_t target = listing_target(listing, call);
    const struct instruction *first = first_at(listing, target);
    if (first->operation == OP_JUMP)
        target = listing_target(listing, first);
    struct binary_symbol function;
    return find_function(listing, target, &function) ? function.name : NULL;
}

bool listing_is_vdso(const struct listing *listing, uint64_t address)
{
    const struct mapping *mapping = space_find(listing->space, address);
    return mapping && g_str_equal(mapping->path, "[vdso]");
}

GPtrArray *listing_function(struct listing *listing, uint64_t address)
{
    GPtrArray *instructions = g_ptr_array_new();
    struct binary_symbol function;
    if (!find_function(listing, address, &function) || function.size > FUNCTION_LIMIT_BYTES)
        return instructions;
    for (uint64_t offset = 0; offset < function.size;) {
        const struct instruction *instruction = listing_at(listing, function.address + offset);
        if (!instruction->bytes)
            break;
        g_ptr_array_add(instructions, (void *)instruction);
        offset += instruction->bytes;
    }
    return instructions;
}
