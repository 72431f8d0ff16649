#include "profiler/stacks/files.h"

#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/host.h"
#include "profiler/stacks/image.h"
#include "profiler/stacks/proc_maps.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Short-lived children map the same files again and again. But an open file keeps its disk space
// and its mount in use, so it is not kept for long.
#define IDLE_US (3 * G_USEC_PER_SEC)
#define IDLE_FILE_LIMIT 64

struct file {
    dev_t device;
    uint64_t inode; // which cannot be reused while we hold the file open
    struct code *code;
    int64_t used_us;
};

struct files {
    GHashTable *by_inode; // a set of struct file
    GPtrArray *others;    // struct code: overwritten files, and ones that could not be read
    struct code *vdso;
};

static guint hash_file(const void *key)
{
    return ((const struct file *)key)->inode;
}

static gboolean same_file(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    return a->device == b->device && a->inode == b->inode;
}

static void file_free(void *data)
{
    struct file *file = data;
    code_unref(file->code);
    g_free(file);
}

struct files *files_new(void)
{
    struct files *files = g_new0(struct files, 1);
    files->by_inode = g_hash_table_new_full(hash_file, same_file, file_free, NULL);
    files->others = g_ptr_array_new_with_free_func((GDestroyNotify)code_unref);
    return files;
}

void files_free(struct files *files)
{
    if (!files)
        return;
    g_hash_table_unref(files->by_inode);
    g_ptr_array_unref(files->others);
    code_unref(files->vdso);
    g_free(files);
}

struct identity {
    uint64_t address;
    const struct mapping *wanted;
    bool matches;
};

static void compare_identity(const struct mapping *mapping, void *data)
{
    struct identity *identity = data;
    if (mapping->start == identity->address)
        identity->matches = mapping->device == identity->wanted->device &&
                            mapping->inode == identity->wanted->inode;
}

static bool is_mapped_inode(int fd, const struct mapping *mapping)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_dev == mapping->device &&
        status.st_ino == mapping->inode)
        return true;
    // On overlayfs and btrfs a mapping's numbers differ from stat's. So map the file, without
    // touching it, and see what numbers the kernel gives that.
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    struct identity identity = {(uintptr_t)page, mapping};
    proc_maps_read(host_pid(), false, compare_identity, &identity);
    munmap(page, 1);
    return identity.matches;
}

static int64_t stamp_ns(struct statx_timestamp stamp)
{
    return clock_from_stamp_ns(stamp.tv_sec, stamp.tv_nsec);
}

// A file may have been overwritten, or its inode reused, since a short-lived process mapped it.
// `cp -p` sets the time of modification back, so the time of change decides. But that moves on a
// mere rename or unlink too, which is forgiven where the process itself leads to the file.
static bool is_newer_than(int fd, const struct mapping *mapping, bool is_from_process)
{
    struct statx status;
    if (!mapping->time_ns ||
        statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_CTIME | STATX_BTIME, &status) != 0)
        return false;
    int64_t born_ns = status.stx_mask & STATX_BTIME ? stamp_ns(status.stx_btime) : INT64_MIN;
    int64_t written_ns = stamp_ns(status.stx_ctime);
    if (is_from_process)
        written_ns = MAX(born_ns, MIN(stamp_ns(status.stx_mtime), written_ns));
    // A file server's clock may be ahead.
    return mapping->time_ns < written_ns && written_ns <= clock_now_ns();
}

static int if_mapped(int fd, const struct mapping *mapping, bool is_from_process)
{
    if (fd >= 0 && is_mapped_inode(fd, mapping) && !is_newer_than(fd, mapping, is_from_process))
        return fd;
    file_close(fd);
    return -1;
}

// Any of these may by now be another file, so each is checked. The first needs root, and the third
// serves an ordinary user whose program was deleted.
static int open_mapped(const struct mapping *mapping, pid_t task, int root_fd)
{
    g_autofree char *exe = g_strdup_printf("/proc/%d/exe", task);
    g_autofree char *range =
        g_strdup_printf("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x", task,
                        mapping->start, mapping->end);
    int fd = if_mapped(file_open(-1, range), mapping, true);
    if (fd < 0 && root_fd >= 0)
        fd = if_mapped(file_open(root_fd, mapping->path), mapping, false);
    if (fd < 0)
        fd = if_mapped(file_open(-1, exe), mapping, true);
    return fd >= 0 ? fd : if_mapped(file_open(-1, mapping->path), mapping, false);
}

// Sets `root_fd` to the root folder that led to it. A file that is not ELF is not kept, but
// `is_data`.
static int find_mapped(const struct mapping *mapping, pid_t task, const pid_t *others,
                       size_t other_count, int *root_fd, bool *is_data)
{
    *root_fd = file_locate_root(task);
    int fd = open_mapped(mapping, task, *root_fd);
    for (size_t i = 0; fd < 0 && i < other_count; i++) {
        file_close(*root_fd);
        *root_fd = file_locate_root(others[i]);
        fd = if_mapped(file_open(*root_fd, mapping->path), mapping, false);
    }
    char magic[SELFMAG];
    *is_data =
        fd >= 0 && (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0);
    if (*is_data)
        close(fd);
    return *is_data ? -1 : fd;
}

static struct code *unreadable(struct files *files, const char *path)
{
    struct code *code = code_new(CODE_UNREADABLE, path, NULL);
    g_ptr_array_add(files->others, code);
    return code_ref(code);
}

static struct code *share(struct files *files, const struct mapping *mapping, struct binary *binary)
{
    if (!binary)
        return unreadable(files, mapping->path);
    struct file file = {mapping->device, mapping->inode,
                        code_new(CODE_BINARY, mapping->path, binary), clock_now_us()};
    g_hash_table_add(files->by_inode, g_memdup2(&file, sizeof file));
    return code_ref(file.code);
}

// For a file that cannot be opened. A memfd is then taken for JIT code.
static struct code *rebuild(struct files *files, const struct mapping *mapping, pid_t task)
{
    if (g_str_has_prefix(mapping->path, "/memfd:"))
        return NULL;
    GByteArray *image = image_read(task, mapping);
    int root_fd = -1;
    HOST_DO(root_fd = file_locate_root(task));
    struct binary *binary = image ? binary_adopt_image(image, mapping->path, root_fd) : NULL;
    file_close(root_fd);
    return share(files, mapping, binary);
}

// A 32-bit process has another vDSO than ours.
static struct code *open_vdso(struct files *files, const struct mapping *mapping)
{
    struct binary *binary = files->vdso ? NULL : binary_open_vdso();
    if (binary)
        files->vdso = code_new(CODE_BINARY, mapping->path, binary);
    if (files->vdso && mapping->start > UINT32_MAX)
        return code_ref(files->vdso);
    return unreadable(files, mapping->path);
}

// Nothing keeps the inode of a rebuilt file from being reused, so it serves no later mapping.
static bool is_current(const struct file *file, const struct mapping *mapping)
{
    const struct binary *binary = file->code->binary;
    return binary_fd(binary) >= 0 ? !binary_changed(binary) : !mapping->time_ns;
}

struct code *files_open(struct files *files, const struct mapping *mapping, pid_t task,
                        const pid_t *others, size_t other_count)
{
    if (g_str_equal(mapping->path, "[vdso]"))
        return open_vdso(files, mapping);
    struct file key = {mapping->device, mapping->inode};
    struct file *known = g_hash_table_lookup(files->by_inode, &key);
    if (known && is_current(known, mapping)) {
        known->used_us = clock_now_us();
        return code_ref(known->code);
    }
    if (known) {
        g_ptr_array_add(files->others, code_ref(known->code));
        g_hash_table_remove(files->by_inode, known);
    }

    int root_fd = -1;
    bool is_data = false;
    int fd = HOST_FILE(find_mapped(mapping, task, others, other_count, &root_fd, &is_data),
                       "open %s", mapping->path);
    struct code *code = NULL;
    if (fd >= 0)
        code = share(files, mapping, binary_adopt(fd, mapping->path, root_fd, NULL));
    else if (!HOST_NUMBER(is_data, false, "data in %s", mapping->path))
        code = rebuild(files, mapping, task);
    file_close(root_fd);
    return code;
}

void files_sweep(struct files *files, bool now)
{
    int64_t now_us = clock_now_us();
    size_t idle = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, files->by_inode);
    for (struct file *file; g_hash_table_iter_next(&each, (void **)&file, NULL);) {
        if (file->code->users > 1)
            file->used_us = now_us;
        else if (now || now_us - file->used_us > IDLE_US || ++idle > IDLE_FILE_LIMIT)
            g_hash_table_iter_remove(&each);
    }
    for (size_t i = files->others->len; i-- > 0;)
        if (((struct code *)files->others->pdata[i])->users == 1)
            g_ptr_array_remove_index_fast(files->others, i);
}

void files_forget(struct files *files)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, files->by_inode);
    for (struct file *file; g_hash_table_iter_next(&each, (void **)&file, NULL);)
        code_forget(file->code);
    for (size_t i = 0; i < files->others->len; i++)
        code_forget(files->others->pdata[i]);
    if (files->vdso)
        code_forget(files->vdso);
}
