// Usage: pause_hazards SHAPE
// Code that a careless probe would break or miss. It calls the shape's function ten times, prints
// when each call began and ended, and exits with status 1 if one computed the wrong result.
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

NAMED static int work(int value)
{
    compute_for(2 * MS);
    return value;
}

static int (*volatile work_pointer)(int) __attribute__((used)) = work;
static int counter __attribute__((used));

#define FUNCTION(name, code)                                                                       \
    int name(int value);                                                                           \
    __asm__(".pushsection .text\n.type " #name ", @function\n" #name ":\n" code "\n.size " #name   \
            ", . - " #name "\n.popsection")

// Each function returns its argument, if all its instructions are carried out.
FUNCTION(vector_first, "vmovd %xmm0, %edi; jmp work");
FUNCTION(call_vector_first, "vmovd %edi, %xmm0; xor %edi, %edi; jmp vector_first");

FUNCTION(vector_after, "jmp *work_pointer(%rip)");
FUNCTION(call_vector_after, "push %rdi; call vector_after; vmovd %xmm15, %eax; pop %rdi; ret");
FUNCTION(prepare_vector_after, "vmovd %edi, %xmm15; inc %edi; jmp call_vector_after");

// The kernel takes no probe on an instruction with a lock or a segment prefix.
FUNCTION(lock_first, "lock incl counter(%rip); jmp work");
FUNCTION(prefixed_push, ".byte 0x2e; push %rbx; call work; pop %rbx; ret");
FUNCTION(prefixed_return, "push %rbx; call work; pop %rbx; .byte 0x3e; ret");
FUNCTION(call_prefixed_return, "push %rbx; call prefixed_return; pop %rbx; ret");

// Tables among the code, with names like the function's. Their bytes would pass for code.
FUNCTION(tabled, "add tabled_table(%rip), %edi; sub $0xc3909090, %edi;"
                 "add tabled_label(%rip), %edi; sub $0xc3909090, %edi; jmp work");
__asm__(".pushsection .text\n"
        ".type tabled_table, @object\n"
        "tabled_table: .long 0xc3909090\n"
        ".size tabled_table, 4\n"
        "tabled_label: .long 0xc3909090\n"
        ".popsection");

// A function with no type is known by its being called.
int untyped(int value);
__asm__(".pushsection .text\nuntyped: jmp work\n.size untyped, . - untyped\n.popsection");
FUNCTION(call_untyped, "push %rbx; call untyped; pop %rbx; ret");

// The note of the USDT probe hazards:stale points into an instruction, as it may once a tool has
// rewritten the code.
FUNCTION(stale_note, "add $0x01020390, %edi; sub $0x01020390, %edi; jmp work");
__asm__(".pushsection .note.stapsdt, \"\", @note\n"
        ".long 8, 2f - 1f, 3\n"
        ".asciz \"stapsdt\"\n"
        "1: .quad stale_note + 2, 0, 0\n"
        ".asciz \"hazards\", \"stale\", \"\"\n"
        "2: .balign 4\n"
        ".popsection");

int main(int argc, char **argv)
{
    static const struct {
        const char *shape;
        int (*call)(int);
    } shapes[] = {
        {"vector_first", call_vector_first},
        {"vector_after", prepare_vector_after},
        {"lock_first", lock_first},
        {"prefixed_push", prefixed_push},
        {"prefixed_return", call_prefixed_return},
        {"tabled", tabled},
        {"untyped", call_untyped},
        {"stale_note", stale_note},
    };
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(shapes[i].shape, argv[1]) != 0)
            continue;
        for (int turn = 1; turn <= 10; turn++) {
            int64_t start_ns = now_ns();
            if (shapes[i].call(turn) != turn)
                return 1;
            printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n", start_ns, now_ns());
        }
        return 0;
    }
    return 2;
}
