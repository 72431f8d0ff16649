// The program that a stream's processes run: a few functions with frame pointers, written out as an
// ELF file, so that neither the compiler nor a sanitizer has a say in its code. It never runs.
#pragma once

#include <elf.h>
#include <glib.h>
#include <stdint.h>

#define PROGRAM_BASE 0x400000
#define PROGRAM_TEXT 0x100 // where in the file its code begins
#define PROGRAM_BYTES 4096
#define PROGRAM_VARIABLE 0x402000 // the symbol "variable"

// Each function has a place where samples find it, and one call of it, whose return address is
// known. `leap` is called through a pointer, and may leave by a jump to code that has no name.
// clang-format off
#define PROGRAM_FUNCTIONS(F)                                                                       \
    F(main, main, "program_main_at: call program_work; program_work_link: jmp program_main_at; program_main_link:") \
    F(work, main, "program_work_at: call program_lock; program_lock_link: call program_hold;"     \
                  "program_hold_link: call program_unlock; program_unlock_link: call program_compute;" \
                  "program_compute_link: call program_nap; program_nap_link: call program_wait;"  \
                  "program_wait_link: call program_collect; program_collect_link: call program_stop;" \
                  "program_stop_link: call program_start; program_start_link: call program_assist;" \
                  "program_assist_link: call program_park; program_park_link:")                    \
    F(lock, work, "1: mov $1, %eax; xchg %eax, (%rdi); test %eax, %eax; jz 2f;"                    \
                  "program_lock_at: pause; cmpl $0, (%rdi); jne program_lock_at; jmp 1b; 2:")      \
    F(unlock, work, "movl $0, (%rdi); program_unlock_at:")                                         \
    F(hold, work, "program_hold_at: imul %rax, %rax")                                              \
    F(compute, work, "program_compute_at: imul %rax, %rax")                                        \
    F(nap, work, "mov $7, %eax; syscall; program_nap_at:")                                         \
    F(wait, work, "mov $0, %eax; syscall; program_wait_at:")                                       \
    F(collect, work, "program_collect_at: call program_gather; program_gather_link:")              \
    F(gather, collect, "program_gather_at: imul %rax, %rax")                                       \
    F(stop, work, "program_stop_at: imul %rax, %rax")                                              \
    F(start, work, "program_start_at: imul %rax, %rax")                                            \
    F(assist, work, "program_assist_at: imul %rax, %rax")                                          \
    F(park, work, "program_park_at: call *%rax; program_leap_link:")                               \
    F(leap, park, "program_leap_at: jz program_end")

#define ASSEMBLE(name, caller, body)                                                               \
    "program_" #name ": push %rbp; mov %rsp, %rbp;" body "; pop %rbp; program_" #name "_return: ret\n"
__asm__(".pushsection .rodata\n" PROGRAM_FUNCTIONS(ASSEMBLE) "program_end:\n.popsection");

#define DECLARE(name, caller, body)                                                                \
    extern const char program_##name[], program_##name##_at[], program_##name##_link[], program_##name##_return[];
PROGRAM_FUNCTIONS(DECLARE)
extern const char program_end[];

#define DESCRIBE(name, caller, body)                                                               \
    {#name, #caller, program_##name, program_##name##_at, program_##name##_link, program_##name##_return},
static const struct function {
    const char *name, *caller;
    const char *entry, *at, *link, *exit;
} program_functions[] = {PROGRAM_FUNCTIONS(DESCRIBE)};
// clang-format on

static uint64_t program_address(const char *label)
{
    return PROGRAM_BASE + PROGRAM_TEXT + ((uintptr_t)label - (uintptr_t)program_main);
}

static const struct function *program_function(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(program_functions); i++)
        if (g_str_equal(program_functions[i].name, name))
            return &program_functions[i];
    g_error("the program has no function '%s'", name);
}

// Its .eh_frame: every function has a frame pointer, and main has no caller.
struct frames {
    uint8_t common[24];
    struct {
        uint32_t length, to_common, start, size;
        uint8_t rules[4];
    } entries[2];
    uint32_t end;
};

static struct frames program_frames(void)
{
    uint32_t first = program_address(program_main), rest = program_address(program_work);
    return (struct frames){"\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\3\x0c\6\x10\x90\1\x86\2",
                           {{16, 28, first, rest - first, "\0\7\x10"},
                            {16, 48, rest, program_address(program_end) - rest}}};
}

static void program_write(const char *path)
{
    enum {
        FUNCTIONS = G_N_ELEMENTS(program_functions),
        TEXT = 1,
        SYMBOLS,
        NAMES,
        DATA,
        FRAMES,
        SECTIONS
    };
    struct file {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        char padding[PROGRAM_TEXT - sizeof(Elf64_Ehdr) - sizeof(Elf64_Phdr)];
        char text[1024];
        char names[256];
        struct frames frames;
        Elf64_Sym symbols[1 + FUNCTIONS + 1];
        Elf64_Shdr sections[SECTIONS];
    } file = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   ET_EXEC,
                   EM_X86_64,
                   EV_CURRENT,
                   program_address(program_main),
                   offsetof(struct file, segment),
                   offsetof(struct file, sections),
                   0,
                   sizeof(Elf64_Ehdr),
                   sizeof(Elf64_Phdr),
                   1,
                   sizeof(Elf64_Shdr),
                   SECTIONS,
                   NAMES},
        .segment = {PT_LOAD, PF_R | PF_X, 0, PROGRAM_BASE, PROGRAM_BASE, sizeof file, sizeof file,
                    PROGRAM_BYTES},
        .frames = program_frames(),
        .names = "\0.text\0.symtab\0.shstrtab\0.bss\0.eh_frame",
        .sections = {{0},
                     {1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, PROGRAM_BASE + PROGRAM_TEXT,
                      PROGRAM_TEXT, sizeof file.text},
                     {7, SHT_SYMTAB, 0, 0, offsetof(struct file, symbols), sizeof file.symbols,
                      NAMES, 1, 8, sizeof(Elf64_Sym)},
                     {15, SHT_STRTAB, 0, 0, offsetof(struct file, names), sizeof file.names},
                     {25, SHT_NOBITS, SHF_ALLOC | SHF_WRITE, PROGRAM_VARIABLE, 0, 4},
                     {30, SHT_PROGBITS, SHF_ALLOC, PROGRAM_BASE + offsetof(struct file, frames),
                      offsetof(struct file, frames), sizeof file.frames}},
    };
    memcpy(file.text, program_main, program_address(program_end) - program_address(program_main));
    char *name = file.names + 40;
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const struct function *function = &program_functions[i];
        uint64_t start = program_address(function->entry);
        file.symbols[1 + i] = (Elf64_Sym){name - file.names,
                                          ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                          0,
                                          TEXT,
                                          start,
                                          program_address(function->exit) + 1 - start};
        name = g_stpcpy(name, function->name) + 1;
    }
    file.symbols[1 + FUNCTIONS] = (Elf64_Sym){
        name - file.names, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, DATA, PROGRAM_VARIABLE, 4};
    g_stpcpy(name, "variable");
    g_assert_true(g_file_set_contents(path, (const char *)&file, sizeof file, NULL));
}
