#include "profiler/runtimes/probes/usdt.h"

#include "profiler/stacks/elf/elf_file.h"

#define NOTE_TYPE 3

// Three addresses, then the provider, the name and the arguments, each ended by a NUL.
static bool parse_note(const char *bytes, size_t size, const char *probe, const GElf_Shdr *base,
                       struct usdt *usdt)
{
    struct {
        uint64_t address, base, semaphore;
    } head;
    const char *texts[3];
    size_t at = sizeof head;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (at >= size || !memchr(bytes + at, '\0', size - at))
            return false;
        texts[i] = bytes + at;
        at += strlen(texts[i]) + 1;
    }
    memcpy(&head, bytes, sizeof head);
    // Tools that move a file's sections leave its notes as they were.
    uint64_t shift = base ? base->sh_addr - head.base : 0;
    *usdt =
        (struct usdt){head.address + shift, head.semaphore ? head.semaphore + shift : 0, texts[2]};
    g_autofree char *name = g_strconcat(texts[0], ":", texts[1], NULL);
    return g_str_equal(name, probe);
}

GArray *usdt_find(struct binary *binary, const char *probe)
{
    GArray *sites = g_array_new(false, false, sizeof(struct usdt));
    GElf_Shdr header, base;
    bool has_base = elf_file_section(binary_elf(binary), ".stapsdt.base", &base);
    Elf_Data *data = elf_file_data(elf_file_section(binary_elf(binary), ".note.stapsdt", &header));
    GElf_Nhdr note;
    size_t at = 0, owner, body;
    while (data && (at = gelf_getnote(data, at, &note, &owner, &body))) {
        struct usdt usdt;
        if (note.n_type == NOTE_TYPE && parse_note((const char *)data->d_buf + body, note.n_descsz,
                                                   probe, has_base ? &base : NULL, &usdt))
            g_array_append_val(sites, usdt);
    }
    return sites;
}
