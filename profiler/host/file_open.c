#include "profiler/host/file_open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

GString *file_read_whole(int folder_fd, const char *path)
{
    int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char block[4096];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0)
        g_string_append_len(text, block, got);
    int cause = errno;
    close(fd);
    if (got == 0)
        return text;
    g_string_free(text, true);
    errno = cause;
    return NULL;
}

int file_locate_root(pid_t task)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", task);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int file_locate(int root_fd, const char *path)
{
    if (root_fd < 0)
        return open(path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    // Before Linux 5.6, or under an old seccomp filter. Callers check what they have opened.
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        fd = openat(root_fd, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    return fd;
}

int file_reopen(int path_fd)
{
    if (path_fd < 0)
        return -1;
    struct stat status;
    int fd = -1, cause = EINVAL;
    if (fstat(path_fd, &status) == 0 && S_ISREG(status.st_mode)) {
        char link[32];
        g_snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a lease would block us
        cause = errno;
    }
    close(path_fd);
    errno = cause;
    return fd;
}

int file_open(int root_fd, const char *path)
{
    return file_reopen(file_locate(root_fd, path));
}

void file_close(int fd)
{
    if (fd >= 0)
        close(fd);
}
