#include "profiler/import/text/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define SIZE_LIMIT_GIB 64
// Logs shrink to a tenth or a hundredth. Only a run of the same few bytes gets near gzip's 1032.
#define RATIO_LIMIT 500
#define RATIO_APPLIES_BYTES (INT64_C(128) << 20)

struct bytes {
    gzFile file;
    GError *failure;
    bool ended, cut;
    int64_t total;
    size_t start, end;
    uint8_t buffer[2 * BYTES_PEEK_LIMIT];
};

struct bytes *bytes_open(const char *path, GError **error)
{
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "%s; %s", g_strerror(errno),
                    errno == ENOENT ? "check the name" : "name a file that can be read");
        return NULL;
    }
    return bytes_adopt(fd);
}

struct bytes *bytes_adopt(int fd)
{
    struct bytes *bytes = g_malloc(sizeof *bytes);
    memset(bytes, 0, offsetof(struct bytes, buffer));
    bytes->file = gzdopen(fd, "r");
    g_assert(bytes->file);
    return bytes;
}

void bytes_free(struct bytes *bytes)
{
    if (!bytes)
        return;
    gzclose(bytes->file);
    g_clear_error(&bytes->failure);
    g_free(bytes);
}

static bool check_size(const struct bytes *bytes, GError **error)
{
    if (bytes->total > (int64_t)SIZE_LIMIT_GIB << 30)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "it is over the limit of %d GiB; import the part that matters",
                          SIZE_LIMIT_GIB);
    int64_t packed = bytes->total > RATIO_APPLIES_BYTES ? gzoffset(bytes->file) : -1;
    if (packed > 0 && bytes->total / packed > RATIO_LIMIT)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "it unpacks to over %d times its size, which is the limit; if it really "
                          "is a log, pipe it through zcat",
                          RATIO_LIMIT);
    return true;
}

static bool check_end(struct bytes *bytes, GError **error)
{
    int code, cause = errno;
    gzerror(bytes->file, &code);
    bytes->cut = code == Z_BUF_ERROR;
    if (code == Z_ERRNO)
        return stall_fail(error, STALL_ERROR_INPUT, "%s; name a file that can be read",
                          g_strerror(cause));
    if (code != Z_OK && !bytes->cut)
        return stall_fail(error, STALL_ERROR_INPUT, "its gzip data is damaged; copy it again");
    return true;
}

const uint8_t *bytes_peek(struct bytes *bytes, size_t wanted, size_t *size)
{
    while (bytes->end - bytes->start < wanted && !bytes->ended) {
        memmove(bytes->buffer, bytes->buffer + bytes->start, bytes->end - bytes->start);
        bytes->end -= bytes->start;
        bytes->start = 0;
        int count = gzread(bytes->file, bytes->buffer + bytes->end, BYTES_PEEK_LIMIT);
        if (count <= 0)
            check_end(bytes, &bytes->failure);
        bytes->end += MAX(count, 0);
        bytes->total += MAX(count, 0);
        bytes->ended = count <= 0 || !check_size(bytes, &bytes->failure);
    }
    *size = bytes->end - bytes->start;
    return bytes->buffer + bytes->start;
}

void bytes_skip(struct bytes *bytes, size_t count)
{
    bytes->start += count;
}

bool bytes_are_packed(const struct bytes *bytes)
{
    return !gzdirect(bytes->file);
}

bool bytes_are_cut(const struct bytes *bytes)
{
    return bytes->cut;
}

bool bytes_check(const struct bytes *bytes, GError **error)
{
    if (bytes->failure)
        g_propagate_error(error, g_error_copy(bytes->failure));
    return !bytes->failure;
}
