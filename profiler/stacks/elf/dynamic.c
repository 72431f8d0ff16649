#include "profiler/stacks/elf/dynamic.h"

#include "profiler/stacks/elf/segments.h"

#define TABLE_BYTES_LIMIT (64 << 20)
#define CHAIN_LIMIT 1024 // no linker puts more symbols in one bucket

struct tables {
    uint64_t symbols, names, names_bytes, hash, gnu_hash;
};

// NULL for a table that is absent, empty or absurdly large.
static Elf_Data *data_at(Elf *elf, uint64_t address, uint64_t size, Elf_Type type)
{
    return address && size && size <= TABLE_BYTES_LIMIT ? segments_data(elf, address, size, type)
                                                        : NULL;
}

static struct tables find_tables(Elf *elf)
{
    Elf_Data *entries = NULL;
    GElf_Phdr segment;
    for (int i = 0; !entries && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            entries = data_at(elf, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);
    struct tables tables = {0};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_SYMTAB)
            tables.symbols = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRTAB)
            tables.names = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            tables.names_bytes = entry.d_un.d_val;
        else if (entry.d_tag == DT_HASH)
            tables.hash = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_GNU_HASH)
            tables.gnu_hash = entry.d_un.d_ptr;
    }
    return tables;
}

// Up to `count` words from `address` on. Returns how many.
static size_t words_at(Elf *elf, uint64_t address, uint64_t count, const uint32_t **words)
{
    Elf_Data *data = data_at(elf, address, count * sizeof **words, ELF_T_WORD);
    *words = data ? data->d_buf : NULL;
    return data ? data->d_size / sizeof **words : 0;
}

// Only a hash table says how many symbols there are. GNU's has a header, a Bloom filter, the first
// symbol of each bucket, and a word for each hashed symbol that is odd at the end of a bucket.
static uint64_t count_symbols(Elf *elf, const struct tables *tables)
{
    enum { BUCKET_COUNT, FIRST_HASHED, FILTER_WORDS, HEADER_WORDS = 4 };
    const uint32_t *header, *buckets, *chain;
    if (words_at(elf, tables->hash, 2, &header) == 2)
        return header[1];
    if (words_at(elf, tables->gnu_hash, HEADER_WORDS, &header) < HEADER_WORDS)
        return 0;
    uint64_t at = tables->gnu_hash + HEADER_WORDS * sizeof *header +
                  header[FILTER_WORDS] * gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
    uint64_t last = 0;
    size_t bucket_count = words_at(elf, at, header[BUCKET_COUNT], &buckets);
    for (size_t i = 0; i < bucket_count; i++)
        last = MAX(last, buckets[i]);
    if (last < header[FIRST_HASHED])
        return 0;
    at += (bucket_count + last - header[FIRST_HASHED]) * sizeof *chain;
    for (size_t i = 0, length = words_at(elf, at, CHAIN_LIMIT, &chain); i < length; i++)
        if (chain[i] & 1)
            return last + i + 1;
    return 0;
}

void dynamic_symbols(Elf *elf, void (*visit)(const GElf_Sym *, const char *, void *), void *data)
{
    struct tables tables = find_tables(elf);
    uint64_t bytes = count_symbols(elf, &tables) * gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
    Elf_Data *symbols = data_at(elf, tables.symbols, bytes, ELF_T_SYM);
    Elf_Data *names = data_at(elf, tables.names, tables.names_bytes, ELF_T_BYTE);
    if (!names || ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name && symbol.st_name < names->d_size)
            visit(&symbol, (const char *)names->d_buf + symbol.st_name, data);
}
