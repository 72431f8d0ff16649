#include "profiler/runtimes/hotspot/machine.h"

#include "profiler/host/remote.h"

#include <capstone/capstone.h>

#define WORD 8
#define LOOP_BYTES_LIMIT 512
#define PROLOGUE_BYTES_LIMIT 256
#define PUSH_RBP 0x55

const struct interpreter_frame interpreter_frame = {-1 * WORD,
                                                    -2 * WORD,
                                                    -3 * WORD,
                                                    -8 * WORD,
                                                    -9 * WORD,
                                                    .bytecode_register = 13,
                                                    .callers_sp_register = 13,
                                                    .return_register = 0};

bool machine_follows_call(pid_t pid, uint64_t pc)
{
    uint8_t code[CALL_BYTES_LIMIT];
    return remote_read_memory(pid, pc - sizeof code, code, sizeof code) &&
           arch.call_before(code, pc, &(uint64_t){0}) != CALL_NONE;
}

static bool begins(const uint8_t *code, const char *bytes)
{
    return memcmp(code, bytes, strlen(bytes)) == 0;
}

// A prologue may push rbp, and may then copy rsp to it. Then it lowers rsp, once.
static void measure_prologue(pid_t pid, uint64_t pc, struct place *place)
{
    const struct blob *blob = place->blob;
    enum { BEFORE = 4, AFTER = 3 };
    uint8_t bytes[BEFORE + PROLOGUE_BYTES_LIMIT + AFTER] = {0}, *code = bytes + BEFORE;
    size_t size = remote_copy(pid, blob->entry, code,
                              MIN(blob->frame_complete - blob->entry, PROLOGUE_BYTES_LIMIT));
    size_t lowers = 0, done = pc - blob->entry;
    while (lowers < size && !begins(code + lowers, "\x48\x83\xec") &&
           !begins(code + lowers, "\x48\x81\xec"))
        lowers++;
    size_t since_push = code[(ssize_t)lowers - 1] == PUSH_RBP           ? 1
                        : begins(code + lowers - 4, "\x55\x48\x8b\xec") ? 4
                                                                        : 0;
    bool has_pushed = since_push && done + since_push > lowers;
    place->used_bytes = done > lowers ? blob->frame_bytes : has_pushed ? 2 * WORD : WORD;
    place->has_callers_fp = !has_pushed;
}

// An epilogue raises rsp, pops rbp, polls for a safepoint and returns. The poll is
// `cmp rsp, [r15+N]; ja`, and up to JDK 15 `mov r10, [r15+N]; test [r10], eax`.
void machine_measure_frame(pid_t pid, uint64_t pc, struct place *place)
{
    enum { BEFORE = 8, AFTER = 4 };
    const struct blob *blob = place->blob;
    uint8_t bytes[BEFORE + AFTER] = {0}, *code = bytes + BEFORE;
    if (pc > blob->entry && pc < blob->frame_complete) {
        measure_prologue(pid, pc, place);
        return;
    }
    remote_copy(pid, pc - BEFORE, bytes, sizeof bytes);
    bool has_left = pc <= blob->entry || begins(code, "\xc3") || begins(code, "\x41\x85\x02\xc3") ||
                    begins(code - 1, "\x5d\x49\x3b") || begins(code - 1, "\x5d\x4d\x8b\x97") ||
                    (begins(code, "\x0f\x87") &&
                     (begins(code - 4, "\x49\x3b\x67") || begins(code - 7, "\x49\x3b\xa7")));
    place->used_bytes = has_left || blob->frame_bytes == 0 ? WORD
                        : begins(code, "\x5d")             ? 2 * WORD
                                                           : blob->frame_bytes;
    place->has_callers_fp = place->used_bytes == WORD;
}

bool machine_find_loop(pid_t pid, uint64_t pc, struct loop *loop)
{
    uint8_t code[LOOP_BYTES_LIMIT];
    const uint8_t *at = code;
    size_t left = remote_copy(pid, pc, code, sizeof code);
    csh decoder;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return false;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *one = cs_malloc(decoder);
    *loop = (struct loop){UINT64_MAX, pc};
    while (loop->start > pc && cs_disasm_iter(decoder, &at, &left, &loop->end, one)) {
        const cs_x86_op *target = one->detail->x86.operands;
        if (cs_insn_group(decoder, one, CS_GRP_JUMP) && target->type == X86_OP_IMM)
            loop->start = (uint64_t)target->imm;
        if (one->id == X86_INS_JMP || one->id == X86_INS_RET)
            break;
    }
    cs_free(one, 1);
    cs_close(&decoder);
    return loop->start <= pc;
}
