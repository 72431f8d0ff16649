#include "profiler/stacks/elf/binary.h"

#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/debug_file.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/elf/go_binary.h"
#include "profiler/stacks/elf/symbols.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#define GAP_BYTES_LIMIT (16 << 10)

struct binary {
    char *path, *build_id, *damage;
    int fd;
    struct stat status; // when it was opened
    GByteArray *image;  // in place of a file
    Elf *elf;
    GArray *segments; // GElf_Phdr, the loadable ones

    int debug_fd;
    Elf *debug_elf;

    // These are read when first needed.
    struct symbols *symbols;
    struct cfi *cfi;
    struct gopclntab *go;
    bool sought_go;
};

static void binary_clear(void *data)
{
    struct binary *binary = data;
    gopclntab_free(binary->go);
    cfi_free(binary->cfi);
    symbols_free(binary->symbols);
    elf_end(binary->debug_elf);
    elf_end(binary->elf);
    file_close(binary->debug_fd);
    file_close(binary->fd);
    g_clear_pointer(&binary->image, g_byte_array_unref);
    g_array_unref(binary->segments);
    g_free(binary->path);
    g_free(binary->build_id);
    g_free(binary->damage);
}

struct binary *binary_ref(struct binary *binary)
{
    return g_rc_box_acquire(binary);
}

void binary_unref(struct binary *binary)
{
    if (binary)
        g_rc_box_release_full(binary, binary_clear);
}

static struct binary *binary_new(int fd, const char *path)
{
    struct binary *binary = g_rc_box_new0(struct binary);
    binary->path = g_strdup(path);
    binary->fd = fd;
    binary->debug_fd = -1;
    binary->segments = g_array_new(false, false, sizeof(GElf_Phdr));
    return binary;
}

static void set_damage(struct binary *binary, const char *damage)
{
    if (!binary->damage)
        binary->damage = g_strdup(damage);
}

// The kernel runs a file whatever its section headers hold.
static bool sections_are_sound(Elf *elf)
{
    GElf_Ehdr header;
    GElf_Shdr section;
    return gelf_getehdr(elf, &header) &&
           (header.e_shoff == 0 || elf_file_section(elf, ".text", &section) ||
            elf_file_section(elf, ".shstrtab", &section));
}

static bool read_headers(struct binary *binary)
{
    GElf_Phdr segment;
    for (int i = 0; binary->elf && gelf_getphdr(binary->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            g_array_append_val(binary->segments, segment);
    if (binary->segments->len == 0)
        return false;
    binary->build_id = elf_file_build_id(binary->elf);
    if (!sections_are_sound(binary->elf))
        set_damage(binary, "its section headers are corrupt");
    return true;
}

static bool has_dwarf(Elf *elf)
{
    GElf_Shdr header;
    return elf_file_section(elf, ".debug_info", &header) ||
           elf_file_section(elf, ".zdebug_info", &header);
}

static void find_debug_file(struct binary *binary, int root_fd)
{
    if (has_dwarf(binary->elf))
        return;
    int fd = debug_file_find(root_fd, binary->elf, binary->path, binary->build_id);
    struct stat status;
    // A debug link that is the binary's own name may lead back to it.
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == binary->status.st_dev &&
                   status.st_ino == binary->status.st_ino)) {
        file_close(fd);
        return;
    }
    binary->debug_fd = fd;
    binary->debug_elf = elf_file_begin(fd);
}

struct binary *binary_adopt(int fd, const char *path, int root_fd, GError **error)
{
    g_autoptr(Binary) binary = binary_new(fd, path);
    if (fstat(fd, &binary->status) == 0)
        binary->elf = elf_file_begin(fd);
    if (!read_headers(binary)) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                    "%s is not an ELF program or library, or is corrupt", path);
        return NULL;
    }
    find_debug_file(binary, root_fd);
    return g_steal_pointer(&binary);
}

struct binary *binary_adopt_image(GByteArray *image, const char *path, int root_fd)
{
    g_autoptr(Binary) binary = binary_new(-1, path);
    binary->image = image;
    binary->elf = elf_file_in_memory(image);
    if (!read_headers(binary))
        return NULL;
    clock_gettime(CLOCK_REALTIME, &binary->status.st_ctim); // for binary_version
    find_debug_file(binary, root_fd);
    if (!binary->debug_elf)
        set_damage(binary, "it was deleted or replaced, and only root can still open it");
    return g_steal_pointer(&binary);
}

struct binary *binary_open(const char *path, GError **error)
{
    int fd = file_open(-1, path);
    if (fd < 0) {
        g_set_error(error, STALL_ERROR,
                    errno == EACCES ? STALL_ERROR_PERMISSION : STALL_ERROR_INPUT,
                    "cannot read %s: %s", path,
                    errno == EINVAL ? "it is not a regular file" : g_strerror(errno));
        return NULL;
    }
    // A debug link is relative to the file itself, not to a symbolic link to it.
    g_autofree char *real_path = realpath(path, NULL);
    struct binary *binary = binary_adopt(fd, real_path ? real_path : path, -1, error);
    if (binary) {
        g_free(binary->path);
        binary->path = g_strdup(path);
    }
    return binary;
}

struct binary *binary_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    g_autoptr(Binary) binary = binary_new(-1, "[vdso]");
    // The section headers come last.
    binary->image = g_byte_array_append(g_byte_array_new(), (const uint8_t *)header,
                                        header->e_shoff + header->e_shnum * header->e_shentsize);
    binary->elf = elf_file_in_memory(binary->image);
    return read_headers(binary) ? g_steal_pointer(&binary) : NULL;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

int binary_fd(const struct binary *binary)
{
    return binary->fd;
}

Elf *binary_elf(const struct binary *binary)
{
    return binary->elf;
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->build_id;
}

const char *binary_damage(const struct binary *binary)
{
    return binary->damage;
}

uint64_t binary_version(const struct binary *binary)
{
    const struct stat *status = &binary->status;
    const uint64_t parts[] = {status->st_dev, status->st_ino, status->st_size,
                              status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = (hash ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

bool binary_changed(const struct binary *binary)
{
    struct stat now;
    return binary->fd >= 0 &&
           (fstat(binary->fd, &now) != 0 || now.st_size != binary->status.st_size ||
            now.st_mtim.tv_sec != binary->status.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != binary->status.st_mtim.tv_nsec);
}

static bool is_intact(struct binary *binary)
{
    if (!binary_changed(binary))
        return true;
    set_damage(binary, "it was overwritten while in use");
    return false;
}

int binary_dwarf_fd(const struct binary *binary)
{
    if (has_dwarf(binary->debug_elf))
        return binary->debug_fd;
    return has_dwarf(binary->elf) && !binary_changed(binary) ? binary->fd : -1;
}

static void add_debug_symbols(struct binary *binary)
{
    if (binary->debug_elf && !symbols_add(binary->symbols, binary->debug_elf))
        set_damage(binary, "the symbol table of its debug file is corrupt");
}

bool binary_add_debug_file(struct binary *binary, int fd)
{
    if (binary->debug_fd >= 0 || !debug_file_has_build_id(fd, binary->build_id)) {
        file_close(fd);
        return false;
    }
    binary->debug_fd = fd;
    binary->debug_elf = elf_file_begin(fd);
    if (binary->symbols)
        add_debug_symbols(binary);
    return true;
}

static const struct symbols *symbols_of(struct binary *binary)
{
    if (!binary->symbols) {
        binary->symbols = symbols_new();
        if (is_intact(binary) && !symbols_add(binary->symbols, binary->elf))
            set_damage(binary, "its symbol table is corrupt");
        add_debug_symbols(binary);
    }
    return binary->symbols;
}

struct cfi *binary_cfi(struct binary *binary)
{
    if (!binary->cfi)
        binary->cfi = cfi_new(is_intact(binary) ? binary->elf : NULL, binary->fd);
    return binary->cfi;
}

const struct gopclntab *binary_go(struct binary *binary)
{
    if (!binary->sought_go && is_intact(binary)) {
        g_autoptr(GError) error = NULL;
        binary->go = go_binary_load(binary->elf, &error);
        if (error)
            set_damage(binary, error->message);
    }
    binary->sought_go = true;
    return binary->go;
}

bool binary_has_haskell(struct binary *binary)
{
    GElf_Shdr header;
    Elf_Data *compilers = elf_file_data(elf_file_section(binary->elf, ".comment", &header));
    return (compilers && memmem(compilers->d_buf, compilers->d_size, "GHC ", 4)) ||
           symbols_mention_ghc(symbols_of(binary));
}

static int compare_symbols(const void *left, const void *right)
{
    const struct binary_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return strcmp(a->name, b->name);
}

static struct binary_symbol go_symbol(const struct go_function *function)
{
    return (struct binary_symbol){function->name, function->address, function->size, true};
}

GArray *binary_find_symbols(struct binary *binary, const char *pattern)
{
    GArray *matches = g_array_new(false, false, sizeof(struct binary_symbol));
    symbols_match(symbols_of(binary), pattern, matches);
    const struct gopclntab *go = binary_go(binary);
    for (size_t i = 0; go && i < gopclntab_count(go); i++) {
        if (symbols_name_matches(pattern, gopclntab_name(go, i))) {
            struct go_function function;
            gopclntab_function(go, i, &function);
            struct binary_symbol symbol = go_symbol(&function);
            g_array_append_val(matches, symbol);
        }
    }

    g_array_sort(matches, compare_symbols);
    struct binary_symbol *symbols = (struct binary_symbol *)matches->data;
    size_t kept = 0;
    for (size_t i = 0; i < matches->len; i++)
        if (kept == 0 || compare_symbols(&symbols[kept - 1], &symbols[i]) != 0)
            symbols[kept++] = symbols[i];
    return g_array_set_size(matches, kept);
}

static const GElf_Phdr *segment_at(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

// The stretch around `address` in which no symbol starts and no call frame information does.
static void find_gap(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
    const GElf_Phdr *segment = segment_at(binary, address);
    *start = segment ? segment->p_vaddr : 0;
    *end = UINT64_MAX;
    symbols_narrow_gap(symbols_of(binary), address, start, end);
    cfi_narrow_gap(binary_cfi(binary), address, start, end);
}

uint64_t binary_gap_start(struct binary *binary, uint64_t address)
{
    uint64_t start, end;
    find_gap(binary, address, &start, &end);
    return start <= address && end - start <= GAP_BYTES_LIMIT ? start : address;
}

// Whether the code after a symbol of no size may be taken for its own. GHC gives local functions no
// symbol, and frame_dummy ends the start-up code that is linked just before a program's own.
static bool may_reach_on(struct binary *binary, const struct binary_symbol *symbol)
{
    return symbols_are_complete(binary->symbols) && !binary_has_haskell(binary) &&
           !g_str_equal(symbol->name, "frame_dummy");
}

bool binary_function_at(struct binary *binary, uint64_t address, struct binary_symbol *function)
{
    struct go_function go;
    if (binary_go(binary) && gopclntab_function_at(binary->go, address, &go)) {
        *function = go_symbol(&go);
        return true;
    }
    bool has_symbol = symbols_at(symbols_of(binary), address, true, function);
    if (has_symbol && function->size)
        return true;

    // A symbol with no size, as assembly often has, reaches to the end of its own call frame
    // information. With none, it reaches to the next function, if every function has a symbol.
    const struct cfi_entry *entry = cfi_entry_at(binary_cfi(binary), address);
    if (entry) {
        if (!has_symbol || function->address < entry->start)
            *function = (struct binary_symbol){.address = entry->start, .is_function = true};
        function->size = entry->start + entry->size - function->address;
        return true;
    }
    uint64_t start, end;
    find_gap(binary, address, &start, &end);
    if (!has_symbol || !may_reach_on(binary, function) || start != function->address ||
        end - start > GAP_BYTES_LIMIT)
        return false;
    function->size = end - start;
    return true;
}

bool binary_variable_at(struct binary *binary, uint64_t address, struct binary_symbol *variable)
{
    return symbols_at(symbols_of(binary), address, false, variable) && variable->size;
}

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(binary, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

size_t binary_read(struct binary *binary, uint64_t address, void *buffer, size_t size)
{
    const GElf_Phdr *segment = segment_at(binary, address);
    if (!segment)
        return 0;
    uint64_t skip = address - segment->p_vaddr, offset = segment->p_offset + skip;
    size = MIN(size, segment->p_filesz - skip);
    if (binary->image) {
        if (offset >= binary->image->len)
            return 0;
        size = MIN(size, binary->image->len - offset);
        memcpy(buffer, binary->image->data + offset, size);
        return size;
    }
    ssize_t count = pread(binary->fd, buffer, size, offset);
    return MAX(count, 0);
}

enum call_kind binary_call_before(struct binary *binary, uint64_t address, uint64_t *target)
{
    uint8_t code[CALL_BYTES_LIMIT];
    if (binary_read(binary, address - sizeof code, code, sizeof code) < sizeof code)
        return CALL_NONE;
    return arch.call_before(code, address, target);
}

// lld packs segments so that one page of the file belongs to several, each with its own distance
// between offset and address. So the offset alone does not say which segment was mapped.
bool binary_bias(const struct binary *binary, uint64_t start, uint64_t size, uint64_t file_offset,
                 uint64_t *bias)
{
    uint64_t best = 0;
    for (size_t i = 0; i < binary->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);
        uint64_t from = MAX(file_offset, segment->p_offset);
        uint64_t to = MIN(file_offset + size, segment->p_offset + segment->p_filesz);
        if (from >= to)
            continue;
        uint64_t score = to - from + (segment->p_flags & PF_X ? size : 0);
        if (score > best) {
            best = score;
            *bias = start - file_offset - (segment->p_vaddr - segment->p_offset);
        }
    }
    return best > 0;
}
