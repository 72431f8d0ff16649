#include "profiler/sources/task_files.h"

#include "profiler/host/files.h"
#include "profiler/host/remote.h"
#include "profiler/stacks/spin/instruction.h"

#include <errno.h>
#include <unistd.h>

#define TEXT_BYTES 256

// Returns 0 or an errno.
static int read_text(pid_t pid, pid_t tid, const char *name, char text[static TEXT_BYTES])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return host_read_start(path, text, TEXT_BYTES) < 0 ? errno : 0;
}

// Reads decimal and 0x numbers until something else stands there, and returns how many.
static size_t parse_numbers(const char *text, uint64_t *numbers, size_t limit)
{
    size_t count = 0;
    for (char *end; count < limit; count++, text = end) {
        numbers[count] = g_ascii_strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    return count;
}

bool task_schedstat(pid_t pid, pid_t tid, struct schedstat *totals)
{
    char text[TEXT_BYTES];
    uint64_t numbers[3];
    if (read_text(pid, tid, "schedstat", text) != 0 || parse_numbers(text, numbers, 3) != 3)
        return false;
    *totals = (struct schedstat){(int64_t)numbers[0], (int64_t)numbers[1], (int64_t)numbers[2]};
    // With its statistics off, a kernel prints zeros; so it does for a thread that has yet to run.
    return totals->slices > 0;
}

static void set_register(struct registers *registers, int number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

enum task_sight task_parse_registers(const char *text, struct registers *registers)
{
    // "running"; "-1 SP PC" outside a system call; else "NUMBER", six arguments, "SP PC".
    uint64_t numbers[9];
    size_t count = parse_numbers(text, numbers, G_N_ELEMENTS(numbers));
    if (count != 3 && count != 9)
        return TASK_AWAKE;
    uint64_t sp = numbers[count - 2], pc = numbers[count - 1];
    if (!sp && !pc)
        return TASK_GONE;

    *registers = (struct registers){0};
    set_register(registers, arch.sp, sp);
    set_register(registers, arch.pc, pc);
    for (size_t i = 0; i + 3 < count; i++)
        set_register(registers, arch.syscall_arguments[i], numbers[i + 1]);
    if (count == 9 && instruction_set.syscall_number_register != instruction_set.result_register)
        set_register(registers, instruction_set.syscall_number_register, numbers[0]);
    return TASK_ASLEEP;
}

enum task_sight task_registers(pid_t pid, pid_t tid, struct registers *registers)
{
    char text[TEXT_BYTES];
    int cause = read_text(pid, tid, "syscall", text);
    if (cause == 0)
        return task_parse_registers(text, registers);
    if (cause != EACCES && cause != EPERM)
        return TASK_GONE;
    // The files of an exiting thread become root's when it gives up its memory.
    bool has_memory = read_text(pid, tid, "statm", text) == 0 && text[0] != '0';
    return has_memory ? TASK_REFUSED : TASK_GONE;
}

size_t task_copy_memory(pid_t tid, uint64_t address, uint8_t *buffer, size_t bytes)
{
    // The call promises a partial copy only in whole pieces, so each page is a piece.
    struct iovec pages[64];
    uint64_t page_bytes = (uint64_t)getpagesize();
    size_t count = 0, asked = 0;
    for (; count < G_N_ELEMENTS(pages) && asked < bytes; count++) {
        size_t piece = MIN(page_bytes - (address + asked) % page_bytes, bytes - asked);
        pages[count] = (struct iovec){(void *)(address + asked), piece};
        asked += piece;
    }
    ssize_t got = remote_gather(tid, pages, count, buffer);
    return (size_t)MAX(got, 0);
}
