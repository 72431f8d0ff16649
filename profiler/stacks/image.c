#include "profiler/stacks/image.h"

#include "profiler/host/remote.h"
#include "profiler/stacks/proc_maps.h"

#include <elf.h>

#define IMAGE_BYTES_LIMIT (64 << 20)

struct search {
    const struct mapping *wanted;
    GArray *pieces; // struct mapping: those of the file, from the one that holds its header
    bool has_wanted, is_past;
};

// A file may be mapped more than once. With lld, several pieces of one copy start at offset 0.
static void collect(const struct mapping *mapping, void *data)
{
    struct search *search = data;
    GArray *pieces = search->pieces;
    if (mapping->device != search->wanted->device || mapping->inode != search->wanted->inode)
        return;
    bool is_apart = pieces->len > 0 &&
                    g_array_index(pieces, struct mapping, pieces->len - 1).end != mapping->start;
    if (is_apart && mapping->file_offset == 0) {
        search->is_past |= search->has_wanted;
        if (!search->is_past)
            g_array_set_size(pieces, 0);
    }
    if (!search->is_past)
        g_array_append_vals(pieces, mapping, 1);
    search->has_wanted |= mapping->start == search->wanted->start;
}

// The last piece is taken first, so that where two share a page of the file, the earlier one
// prevails: the program has not written to it.
static bool copy_pieces(pid_t task, GArray *pieces, GByteArray *image)
{
    for (size_t i = pieces->len; i-- > 0;) {
        const struct mapping *piece = &g_array_index(pieces, struct mapping, i);
        size_t size = piece->end - piece->start, before = image->len;
        if (piece->file_offset > IMAGE_BYTES_LIMIT || size > IMAGE_BYTES_LIMIT - piece->file_offset)
            return false;
        g_byte_array_set_size(image, MAX(before, piece->file_offset + size));
        memset(image->data + before, 0, image->len - before);
        // The gaps between segments may not be read, and stay as they are.
        remote_copy(task, piece->start, image->data + piece->file_offset, size);
    }
    return image->len >= sizeof(Elf64_Ehdr) && memcmp(image->data, ELFMAG, SELFMAG) == 0 &&
           image->data[EI_CLASS] == ELFCLASS64;
}

// Of a file of data, no more than this is read.
static bool starts_as_elf(pid_t task, const struct mapping *first)
{
    char magic[SELFMAG];
    return remote_read_memory(task, first->start, magic, SELFMAG) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

// glibc adds the load bias to some addresses in the dynamic section; musl does not.
static void remove_bias(GByteArray *image, const Elf64_Phdr *segment, uint64_t bias)
{
    for (uint64_t at = segment->p_offset;
         at <= image->len - sizeof(Elf64_Dyn) && at - segment->p_offset < segment->p_filesz;
         at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, image->data + at, sizeof entry);
        if (entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(image->data + at, &entry, sizeof entry);
    }
}

// Makes the headers describe the image, which was loaded from `start` on.
static void mend_headers(GByteArray *image, uint64_t start)
{
    Elf64_Ehdr *header = (Elf64_Ehdr *)image->data;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    uint64_t bias = 0;
    for (size_t i = 0; i < header->e_phnum && header->e_phoff < image->len; i++) {
        Elf64_Phdr segment;
        uint64_t at = header->e_phoff + i * sizeof segment;
        if (at + sizeof segment > image->len)
            return;
        memcpy(&segment, image->data + at, sizeof segment);
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            bias = start - segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC)
            remove_bias(image, &segment, bias);
    }
}

GByteArray *image_read(pid_t task, const struct mapping *mapping)
{
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct mapping));
    g_autoptr(GByteArray) image = g_byte_array_new();
    struct search search = {mapping, pieces};
    task = proc_maps_read(task, false, collect, &search);
    if (!search.has_wanted || !starts_as_elf(task, &g_array_index(pieces, struct mapping, 0)) ||
        !copy_pieces(task, pieces, image))
        return NULL;
    mend_headers(image, g_array_index(pieces, struct mapping, 0).start);
    return g_steal_pointer(&image);
}
