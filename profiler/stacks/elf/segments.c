#include "profiler/stacks/elf/segments.h"

#include <stdbool.h>

GArray *segments_read(Elf *elf)
{
    GArray *segments = g_array_new(false, false, sizeof(GElf_Phdr));
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            g_array_append_val(segments, segment);
    return segments;
}

const GElf_Phdr *segments_at(const GArray *segments, uint64_t address)
{
    for (size_t i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

// lld packs segments so that one page of the file belongs to several, each with its own distance
// between offset and address. So the offset alone does not say which segment was mapped. An
// executable one is preferred, and then the one of which most is mapped.
uint64_t segments_bias(const GArray *segments, uint64_t start, uint64_t size, uint64_t file_offset)
{
    uint64_t best = 0, distance = 0;
    for (size_t i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        uint64_t from = MAX(file_offset, segment->p_offset);
        uint64_t to = MIN(file_offset + size, segment->p_offset + segment->p_filesz);
        if (from >= to)
            continue;
        uint64_t score = to - from + (segment->p_flags & PF_X ? size : 0);
        if (score > best) {
            best = score;
            distance = segment->p_vaddr - segment->p_offset;
        }
    }
    return start - file_offset - distance;
}

Elf_Data *segments_data(Elf *elf, uint64_t address, uint64_t size, Elf_Type type)
{
    g_autoptr(GArray) segments = segments_read(elf);
    const GElf_Phdr *segment = segments_at(segments, address);
    if (!segment)
        return NULL;
    uint64_t skip = address - segment->p_vaddr;
    return elf_getdata_rawchunk(elf, (int64_t)(segment->p_offset + skip),
                                MIN(size, segment->p_filesz - skip), type);
}
