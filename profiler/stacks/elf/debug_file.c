#include "profiler/stacks/elf/debug_file.h"

#include "profiler/stacks/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
// Only a binary with no build id needs a checksum, and the recorder waits while it is computed.
#define CHECKSUM_BYTES_LIMIT (128 << 20)

bool debug_file_has_build_id(int fd, const char *build_id)
{
    g_autoptr(Elf) elf = elf_file_begin(fd);
    g_autofree char *found = elf ? elf_file_build_id(elf) : NULL;
    return found && g_strcmp0(found, build_id) == 0;
}

static bool has_checksum(int fd, uint32_t checksum)
{
    uint8_t block[1 << 15];
    uLong sum = crc32(0, NULL, 0);
    ssize_t count = -1;
    for (off_t at = 0; at < CHECKSUM_BYTES_LIMIT; at += count) {
        count = pread(fd, block, sizeof block, at);
        if (count <= 0)
            break;
        sum = crc32(sum, block, count);
    }
    return count == 0 && sum == checksum;
}

static int open_matching(int root_fd, const char *path, const char *build_id, uint32_t checksum)
{
    const int roots[] = {root_fd, -1};
    for (size_t i = root_fd < 0; i < G_N_ELEMENTS(roots); i++) {
        int fd = file_open(roots[i], path);
        if (fd >= 0 &&
            (build_id ? debug_file_has_build_id(fd, build_id) : has_checksum(fd, checksum)))
            return fd;
        file_close(fd);
    }
    return -1;
}

int debug_file_by_build_id(int root_fd, const char *build_id)
{
    g_autofree char *path =
        g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return open_matching(root_fd, path, build_id, 0);
}

int debug_file_find(int root_fd, Elf *elf, const char *path, const char *build_id)
{
    int fd = build_id ? debug_file_by_build_id(root_fd, build_id) : -1;
    GElf_Word checksum;
    const char *link = fd < 0 ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    if (!link || strchr(link, '/'))
        return fd;

    // The link may be the binary's own name, which is then tried last.
    static const char *const places[][2] = {{"", ".debug"}, {DEBUG_FOLDER, ""}, {"", ""}};
    g_autofree char *folder = g_path_get_dirname(path);
    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *candidate =
            g_build_filename(places[i][0], folder, places[i][1], link, NULL);
        fd = open_matching(root_fd, candidate, build_id, checksum);
    }
    return fd;
}
