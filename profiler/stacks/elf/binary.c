#include "profiler/stacks/elf/binary.h"

#include "profiler/host/clock.h"
#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/debug_file.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/elf/go_binary.h"
#include "profiler/stacks/elf/segments.h"
#include "profiler/stacks/elf/symbols.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

struct binary {
    char *path, *build_id, *damage, *identity;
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
    g_free(binary->identity);
    g_clear_pointer(&binary->image, g_byte_array_unref);
    g_clear_pointer(&binary->segments, g_array_unref);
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
    binary->segments = segments_read(binary->elf);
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
    binary->status.st_ctim.tv_nsec = clock_now_ns(); // for binary_version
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

bool binary_is_relocatable(const struct binary *binary)
{
    GElf_Ehdr header;
    return !gelf_getehdr(binary_elf(binary), &header) || header.e_type != ET_EXEC;
}

bool binary_is_program(const struct binary *binary)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return !binary_is_relocatable(binary);
}

const GArray *binary_segments(const struct binary *binary)
{
    return binary->segments;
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

const char *binary_identity(struct binary *binary)
{
    const struct stat *file = &binary->status;
    if (!binary->identity && binary->fd >= 0)
        binary->identity = g_strdup_printf("%ju %ju %jd %jd.%ld", (uintmax_t)file->st_dev,
                                           (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                                           (intmax_t)file->st_mtime, file->st_mtim.tv_nsec);
    return binary->identity;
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

const struct symbols *binary_symbol_table(struct binary *binary)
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

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segments_at(binary->segments, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

size_t binary_read(struct binary *binary, uint64_t address, void *buffer, size_t size)
{
    const GElf_Phdr *segment = segments_at(binary->segments, address);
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
