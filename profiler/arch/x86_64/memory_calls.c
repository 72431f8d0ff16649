// Decoding all of a binary would take seconds. So its bytes are searched for what may be such a
// call, and only the functions that have one are decoded.
#include "profiler/runtimes/probes/memory_calls.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/instructions.h"
#include "profiler/stacks/elf/elf_file.h"

#include <capstone/capstone.h>
#include <sys/syscall.h>

#define FUNCTION_LIMIT_BYTES (1 << 18)
#define CALLEE_LIMIT 64
#define LOOK_BACK_BYTES 128 // from a system call, for the instruction that loads its number
#define CALL_BYTES 6        // the longest that is searched for
#define ANY_CALL (-1)       // the function `syscall`, whose first argument is the number

static const struct {
    const char *name;
    int number;
} entry_points[] = {
    {"mmap", SYS_mmap},     {"mmap64", SYS_mmap},  {"mprotect", SYS_mprotect},
    {"mremap", SYS_mremap}, {"syscall", ANY_CALL},
};

// A C call's arguments come first.
enum { DI, SI, DX, CX, R8, R9, R10, AX, R11, FIRST_SAVED, REGISTER_COUNT = FIRST_SAVED + 6 };
static const x86_reg registers[REGISTER_COUNT][2] = {
    {X86_REG_RDI, X86_REG_EDI},  {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDX, X86_REG_EDX},
    {X86_REG_RCX, X86_REG_ECX},  {X86_REG_R8, X86_REG_R8D},   {X86_REG_R9, X86_REG_R9D},
    {X86_REG_R10, X86_REG_R10D}, {X86_REG_RAX, X86_REG_EAX},  {X86_REG_R11, X86_REG_R11D},
    {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RBP, X86_REG_EBP},  {X86_REG_R12, X86_REG_R12D},
    {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D}, {X86_REG_R15, X86_REG_R15D},
};

// An entry point's code, its stub, or the slot that holds its address.
struct callee {
    uint64_t address;
    int number;
};

struct search {
    struct binary *binary;
    GArray *callees, *calls;
    csh decoder;
    uint64_t decoded_to;
};

static void add_functions(struct search *search, const GArray *functions, int number)
{
    for (guint i = 0; i < functions->len && search->callees->len < CALLEE_LIMIT; i++) {
        struct callee callee = {g_array_index(functions, struct binary_symbol, i).address, number};
        g_array_append_val(search->callees, callee);
    }
}

static void add_import(const GElf_Rela *relocation, const char *name, void *data)
{
    struct search *search = data;
    for (size_t i = 0; name && i < G_N_ELEMENTS(entry_points); i++) {
        struct callee slot = {relocation->r_offset, entry_points[i].number};
        if (!g_str_equal(name, entry_points[i].name) || search->callees->len >= CALLEE_LIMIT)
            continue;
        g_autoptr(GArray) stubs = lookup_stubs(search->binary, name);
        g_array_append_val(search->callees, slot);
        add_functions(search, stubs, slot.number);
    }
}

// 0 if `address` is no callee's.
static int number_at(const struct search *search, uint64_t address)
{
    for (guint i = 0; i < search->callees->len; i++)
        if (g_array_index(search->callees, struct callee, i).address == address)
            return g_array_index(search->callees, struct callee, i).number;
    return 0;
}

static void add_call(struct search *search, uint64_t function, uint64_t number,
                     const uint64_t *arguments)
{
    if (number != SYS_mmap && number != SYS_mprotect && number != SYS_mremap)
        return;
    struct memory_call call = {function, (int)number};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    g_array_append_val(search->calls, call);
}

static int register_index(x86_reg name)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (registers[i][0] == name || registers[i][1] == name)
            return i;
    return -1;
}

// The constants that a function has put in registers, and in its frame, as it does at -O0.
struct constants {
    uint64_t registers[REGISTER_COUNT];
    uint64_t frame[64]; // by a hash of the distance from the frame pointer
};

static uint64_t *place_of(struct constants *constants, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RBP && !operand->mem.index)
        return &constants->frame[(uint64_t)operand->mem.disp / 4 % G_N_ELEMENTS(constants->frame)];
    int index = operand->type == X86_OP_REG ? register_index(operand->reg) : -1;
    return index < 0 ? NULL : &constants->registers[index];
}

static void follow(struct constants *constants, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    uint64_t *place = x86->op_count && to->access & CS_AC_WRITE ? place_of(constants, to) : NULL;
    if (!place)
        return;
    const uint64_t *source = x86->op_count == 2 ? place_of(constants, from) : NULL;
    uint64_t value = source ? *source : from->type == X86_OP_IMM ? (uint64_t)from->imm : 0;
    if (instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVSXD)
        *place = value;
    else
        *place = instruction->id == X86_INS_OR ? *place | value : 0;
}

static uint64_t branch_target(const cs_insn *instruction)
{
    const cs_x86_op *target = &instruction->detail->x86.operands[0];
    if (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP)
        return instruction->address + instruction->size + target->mem.disp;
    return target->type == X86_OP_IMM ? (uint64_t)target->imm : 0;
}

static void decode_function(struct search *search, const struct binary_symbol *function)
{
    size_t size = MIN(function->size, FUNCTION_LIMIT_BYTES);
    g_autofree uint8_t *code = g_malloc(size);
    size = binary_read(search->binary, function->address, code, size);
    const uint8_t *next = code;
    uint64_t address = function->address;
    struct constants constants = {0};
    uint64_t *value = constants.registers;
    cs_insn *instruction = cs_malloc(search->decoder);
    while (cs_disasm_iter(search->decoder, &next, &size, &address, instruction)) {
        if (instruction->id == X86_INS_SYSCALL) {
            add_call(search, function->address, value[AX],
                     (uint64_t[]){value[DI], value[SI], value[DX], value[R10]});
            value[AX] = 0;
        } else if (instruction->id == X86_INS_CALL || instruction->id == X86_INS_JMP) {
            int number = number_at(search, branch_target(instruction));
            add_call(search, function->address, number == ANY_CALL ? value[DI] : (uint64_t)number,
                     value + (number == ANY_CALL));
            if (instruction->id == X86_INS_CALL || number)
                memset(value, 0, FIRST_SAVED * sizeof *value);
        } else {
            follow(&constants, instruction);
        }
    }
    cs_free(instruction, 1);
}

static bool follows_number(const uint8_t *at, size_t bytes_before)
{
    size_t size = MIN(bytes_before, LOOK_BACK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++)
        if (entry_points[i].number != ANY_CALL &&
            memmem(at - size, size, &entry_points[i].number, sizeof(int32_t)))
            return true;
    return false;
}

static bool may_be_call(const struct search *search, const uint8_t *at, size_t bytes_before,
                        uint64_t address)
{
    size_t size = 0;
    if (at[0] == 0xe8 || at[0] == 0xe9) // call or jmp
        size = 5;
    else if (at[0] == 0xff && (at[1] == 0x15 || at[1] == 0x25)) // the same, through a slot
        size = 6;
    else
        return at[0] == 0x0f && at[1] == 0x05 && follows_number(at, bytes_before);
    int32_t distance;
    memcpy(&distance, at + size - sizeof distance, sizeof distance);
    return number_at(search, address + size + distance);
}

static void search_segment(struct search *search, const GElf_Phdr *segment)
{
    uint8_t chunk[1 << 16];
    for (uint64_t done = 0; done < segment->p_filesz;
         done += sizeof chunk - LOOK_BACK_BYTES - CALL_BYTES) {
        uint64_t start = segment->p_vaddr + done;
        size_t got = binary_read(search->binary, start, chunk, sizeof chunk);
        if (got == 0)
            return;
        struct binary_symbol function;
        for (size_t i = done ? LOOK_BACK_BYTES : 0; i + CALL_BYTES <= got; i++) {
            if (!may_be_call(search, chunk + i, i, start + i) || start + i < search->decoded_to ||
                !binary_function_at(search->binary, start + i, &function))
                continue;
            decode_function(search, &function);
            search->decoded_to = function.address + function.size;
        }
    }
}

GArray *memory_calls_find(struct binary *binary)
{
    g_autoptr(GArray) callees = g_array_new(false, false, sizeof(struct callee));
    struct search search = {binary, callees, g_array_new(false, false, sizeof(struct memory_call))};
    if (!instructions_are_native(binary) ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &search.decoder) != CS_ERR_OK)
        return search.calls;
    cs_option(search.decoder, CS_OPT_DETAIL, CS_OPT_ON);
    elf_file_relocations(binary_elf(binary), add_import, &search);
    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++) {
        g_autoptr(GArray) own = binary_find_symbols(binary, entry_points[i].name);
        add_functions(&search, own, entry_points[i].number);
    }
    const GArray *segments = binary_segments(binary);
    for (guint i = 0; i < segments->len; i++)
        if (g_array_index(segments, GElf_Phdr, i).p_flags & PF_X)
            search_segment(&search, &g_array_index(segments, GElf_Phdr, i));
    cs_close(&search.decoder);
    return search.calls;
}
