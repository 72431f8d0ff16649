// Such code is named and unwound from the original file. If it was moved before the attach, we must
// be allowed to read the process's memory, and some part of the file must still be mapped;
// otherwise it is [jit].
#include "profiler/stacks/moved.h"

#include "profiler/host/remote.h"
#include "profiler/stacks/by_address.h"
#include "profiler/stacks/proc_maps.h"

#include <gelf.h>

#define PIECES 4
#define PIECE_BYTES 1024
#define PATCHED_LIMIT_BYTES 32 // in a piece, by breakpoints or relocations
#define NEIGHBOUR_LIMIT 8      // mappings on each side

bool mapping_is_anonymous(const struct mapping *mapping)
{
    const char *path = mapping->path;
    return !mapping->inode || path[0] != '/' || g_str_has_prefix(path, "/dev/zero") ||
           g_str_has_prefix(path, "/SYSV") || g_str_has_prefix(path, "/anon_hugepage");
}

bool moved_may_be_copy(const struct mapping *mapping)
{
    // The brackets are those of [vdso] and [uprobes], but not of a name that the process gave.
    bool is_special = mapping->path[0] == '[' && !g_str_has_prefix(mapping->path, "[anon");
    return !is_special &&
           (mapping_is_anonymous(mapping) || g_str_has_suffix(mapping->path, " (deleted)"));
}

// [`from`, `to`) is in the binary's addresses. Padding proves nothing.
static bool is_alike(pid_t task, struct binary *binary, uint64_t bias, uint64_t from, uint64_t to)
{
    bool is_proved = false;
    for (uint64_t piece = 0; piece < PIECES; piece++) {
        uint8_t file[PIECE_BYTES], memory[PIECE_BYTES];
        uint64_t at = from + (to - from) / PIECES * piece;
        size_t size = binary_read(binary, at, file, MIN(sizeof file, to - at)), patched = 0;
        if (size == 0 || !remote_read_memory(task, at + bias, memory, size))
            return false;
        size_t varied = 0;
        for (size_t i = 0; i < size; i++) {
            patched += file[i] != memory[i];
            varied += i > 0 && file[i] == memory[i] && file[i] != file[i - 1];
        }
        if (patched > PATCHED_LIMIT_BYTES)
            return false;
        is_proved |= varied > patched + PATCHED_LIMIT_BYTES;
    }
    return is_proved;
}

bool moved_holds_code(pid_t task, const struct mapping *mapping, struct binary *binary,
                      uint64_t bias)
{
    const GArray *segments = binary_segments(binary);
    for (guint i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        uint64_t from = MAX(mapping->start, segment->p_vaddr + bias);
        uint64_t to = MIN(mapping->end, segment->p_vaddr + segment->p_filesz + bias);
        if (segment->p_flags & PF_X && from < to)
            return is_alike(task, binary, bias, from - bias, to - bias);
    }
    return false;
}

// One page of a file may belong to several segments, so each is tried.
static struct code *try_neighbour(struct files *files, pid_t task, const struct mapping *neighbour,
                                  const struct mapping *mapping, uint64_t *bias)
{
    g_autofree char *path = g_strdup(neighbour->path);
    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    struct mapping piece = *neighbour;
    piece.path = path;
    struct code *code = files_open(files, &piece, task, NULL, 0);
    const GArray *segments = code && code->binary ? binary_segments(code->binary) : NULL;
    for (guint i = 0; segments && i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        *bias = piece.start - piece.file_offset - (segment->p_vaddr - segment->p_offset);
        if (moved_holds_code(task, mapping, code->binary, *bias))
            return code;
    }
    code_unref(code);
    return NULL;
}

static const struct mapping *find_neighbour(GArray *listed, const struct mapping *mapping, int step)
{
    size_t index = by_address_rank(listed, mapping->start) - 1;
    for (int i = 0; i < NEIGHBOUR_LIMIT && (index += step) < listed->len; i++) {
        const struct mapping *other = &g_array_index(listed, struct listed_mapping, index).mapping;
        if (!mapping_is_anonymous(other) && !g_str_has_prefix(other->path, "/memfd:") &&
            other->inode != mapping->inode)
            return other;
    }
    return NULL;
}

struct code *moved_find_code(struct files *files, pid_t task, GArray *listed,
                             const struct mapping *mapping, uint64_t *bias)
{
    struct code *code = NULL;
    for (int step = -1; step <= 1 && !code; step += 2) {
        const struct mapping *neighbour = find_neighbour(listed, mapping, step);
        code = neighbour ? try_neighbour(files, task, neighbour, mapping, bias) : NULL;
    }
    return code;
}
