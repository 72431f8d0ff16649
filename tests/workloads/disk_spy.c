// A library to preload. It logs what a program does to the files of the folder SPY_FOLDER, to the
// file SPY_LOG, and makes each sync there take SPY_SYNC_MS longer.
//
// An entry is a line, "TIME_NS OPERATION NAME NUMBER SIZE", and then SIZE bytes.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        abort();
    return value;
}

static void log_entry(const char *operation, const char *name, long number, const void *bytes,
                      size_t size)
{
    int cause = errno;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char line[PATH_MAX + 100];
    int length = snprintf(line, sizeof line, "%ld %s %s %ld %zu\n",
                          now.tv_sec * 1000000000 + now.tv_nsec, operation, name, number, size);
    int fd = open(setting("SPY_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (writev(fd, (struct iovec[]){{line, length}, {(void *)bytes, size}}, 2) < 0)
        abort();
    close(fd);
    errno = cause;
}

// The name in the folder, "." for the folder itself, or NULL for anything else.
static const char *name_of(const char *path)
{
    const char *folder = setting("SPY_FOLDER");
    size_t length = strlen(folder);
    return strncmp(path, folder, length) != 0 ? NULL : path[length] ? path + length + 1 : ".";
}

static const char *name_of_fd(int fd)
{
    static __thread char path[PATH_MAX];
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    return name_of(path);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    ssize_t written = REAL(pwrite64)(fd, bytes, size, offset);
    if (written > 0 && name_of_fd(fd))
        log_entry("write", name_of_fd(fd), offset, bytes, written);
    return written;
}

int ftruncate64(int fd, off64_t size)
{
    if (name_of_fd(fd))
        log_entry("truncate", name_of_fd(fd), size, NULL, 0);
    return REAL(ftruncate64)(fd, size);
}

// The log stands for the disk, so the real one is spared.
int fsync(int fd)
{
    if (!name_of_fd(fd))
        return REAL(fsync)(fd);
    usleep(1000 * atoi(setting("SPY_SYNC_MS")));
    log_entry("sync", name_of_fd(fd), 0, NULL, 0);
    return 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int unlink(const char *path)
{
    int rc = REAL(unlink)(path);
    if (rc == 0 && name_of(path))
        log_entry("unlink", name_of(path), 0, NULL, 0);
    return rc;
}

int renameat2(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    int rc = REAL(renameat2)(from_fd, from, to_fd, to, flags);
    if (rc == 0 && name_of(from))
        log_entry("rename", name_of(from), 0, name_of(to), strlen(name_of(to)));
    return rc;
}
