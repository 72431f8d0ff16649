#include "profiler/host/map_file.h"

#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/host.h"
#include "profiler/host/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (1 << 20)
#define TAIL_BYTES 256
// A process's start is known to a clock tick, and a file's times to a coarser one.
#define CLOCK_SLACK_NS 50000000

struct map_file {
    pid_t task;
    char *path;
    int folder_fd; // its /tmp, which outlives it this way
    uid_t first_user, user;
    int64_t started_ns; // INT64_MIN if unknown

    int fd;
    ino_t inode;
    off_t offset;
    // What precedes `offset`. If that changes, the file was rewritten.
    char tail[TAIL_BYTES];
    size_t tail_bytes;
};

static int64_t changed_ns(const struct stat *status)
{
    return clock_from_stamp_ns(status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static int64_t start_of(pid_t pid)
{
    struct proc_stat stat;
    if (!proc_stat(pid, pid, &stat))
        return INT64_MIN;
    return stat.start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)) + clock_now_ns() -
           clock_read_ns(CLOCK_BOOTTIME);
}

static int locate_tmp(pid_t task)
{
    int root_fd = file_locate_root(task);
    int fd = file_locate(root_fd, "/tmp"); // our own, if the process is gone
    file_close(root_fd);
    return fd;
}

struct map_file *map_file_new(pid_t pid, pid_t task)
{
    struct map_file *file = g_new0(struct map_file, 1);
    file->task = task;
    file->fd = -1;
    struct proc_status status = {.own_process = pid, .file_uid = geteuid()};
    proc_status(task, &status);
    file->path = g_strdup_printf("/tmp/perf-%d.map", status.own_process);
    file->first_user = file->user = status.file_uid;
    file->started_ns = start_of(pid);

    file->folder_fd = HOST_HANDLE(locate_tmp(task), "open /tmp in %d", task);
    return file;
}

void map_file_free(struct map_file *file)
{
    if (!file)
        return;
    file_close(file->fd);
    file_close(file->folder_fd);
    g_free(file->path);
    g_free(file);
}

const char *map_file_path(const struct map_file *file)
{
    return file->path;
}

static bool is_trusted_owner(struct map_file *file, uid_t owner)
{
    struct proc_status status;
    if (owner != file->user && proc_status(file->task, &status)) // it may have changed its user
        file->user = status.file_uid;
    return owner == 0 || owner == file->first_user || owner == file->user;
}

// Why a file is not to be read, or NULL.
static const char *refusal(struct map_file *file, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return "it is a symbolic link";
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_nlink > 1)
        return "it is a link to another file";
    return is_trusted_owner(file, status->st_uid) ? NULL : "it belongs to another user";
}

// Opens the file that has the name now, unless it is the one that is open. One that was deleted is
// still read.
static bool follow_name(struct map_file *file, GError **error)
{
    int path_fd =
        openat(file->folder_fd, strrchr(file->path, '/') + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (path_fd < 0 || fstat(path_fd, &status) != 0 ||
        (file->fd >= 0 && status.st_ino == file->inode)) {
        file_close(path_fd);
        return true;
    }
    const char *why = refusal(file, &status);
    if (why || changed_ns(&status) + CLOCK_SLACK_NS < file->started_ns) {
        close(path_fd);
        return !why || stall_fail(error, STALL_ERROR_INPUT, "%s", why);
    }
    file_close(file->fd);
    file->fd = file_reopen(path_fd);
    file->inode = status.st_ino;
    file->offset = 0;
    file->tail_bytes = 0;
    return file->fd >= 0 || stall_fail(error, STALL_ERROR_PERMISSION, "%s", g_strerror(errno));
}

static size_t read_tail(const struct map_file *file, char tail[TAIL_BYTES])
{
    size_t size = MIN(file->offset, TAIL_BYTES);
    ssize_t count = pread(file->fd, tail, size, file->offset - size);
    return MAX(count, 0);
}

static bool read_more(struct map_file *file, struct map_text *text, GError **error)
{
    struct stat status;

    if (!follow_name(file, error))
        return false;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return true;
    char tail[TAIL_BYTES];
    if (read_tail(file, tail) != file->tail_bytes ||
        memcmp(tail, file->tail, file->tail_bytes) != 0)
        file->offset = 0;
    text->restarts = file->offset == 0;

    size_t before = text->text->len, wanted = CLAMP(status.st_size - file->offset, 0, READ_BYTES);
    g_string_set_size(text->text, before + wanted);
    ssize_t count = wanted ? pread(file->fd, text->text->str + before, wanted, file->offset) : 0;
    count = MAX(count, 0);
    g_string_set_size(text->text, before + count);
    file->offset += count;
    file->tail_bytes = read_tail(file, file->tail);
    text->is_partial = count == READ_BYTES;
    text->written_ns = changed_ns(&status);
    return true;
}

bool map_file_read(struct map_file *file, struct map_text *text, GError **error)
{
    size_t before = text->text->len;
    text->is_partial = text->restarts = false;
    if (!HOST_TRY(error, read_more(file, text, error), "follow %s in %d", file->path, file->task))
        return false;
    text->restarts = HOST_NUMBER(text->restarts, false, "restarted map of %d", file->task);
    text->is_partial = HOST_NUMBER(text->is_partial, false, "partial map of %d", file->task);
    text->written_ns = HOST_NUMBER(text->written_ns, 0, "time of the map of %d", file->task);
    g_autoptr(GString) more =
        HOST_TEXT(g_string_new_len(text->text->str + before, (gssize)(text->text->len - before)),
                  "map of %d", file->task);
    if (more && !host_is_live())
        g_string_append_len(text->text, more->str, (gssize)more->len);
    return true;
}
