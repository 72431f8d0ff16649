#include "profiler/host/remote.h"

#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

char **remote_words(pid_t pid, const char *file)
{
    size_t size;
    g_autofree char *text = host_read(&size, "/proc/%d/%s", pid, file);
    if (size == 0)
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(words, text + at);
    return g_strv_builder_end(words);
}

ssize_t remote_gather(pid_t pid, const struct iovec *pieces, size_t count, void *buffer)
{
    struct iovec local = {buffer};
    for (size_t i = 0; i < count; i++)
        local.iov_len += pieces[i].iov_len;
    return HOST_FILL(buffer, local.iov_len, process_vm_readv(pid, &local, 1, pieces, count, 0),
                     "memory %d %" PRIxPTR, pid, count ? (uintptr_t)pieces->iov_base : 0);
}

size_t remote_copy(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    ssize_t got = remote_gather(pid, &(struct iovec){(void *)address, size}, 1, buffer);
    return (size_t)MAX(got, 0);
}

bool remote_read_memory(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    return remote_copy(pid, address, buffer, size) == size;
}

static bool write_code(pid_t pid, uint64_t address, const uint8_t *code, size_t size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && pwrite(fd, code, size, (off_t)address) == (ssize_t)size;
    file_close(fd);
    return is_written;
}

bool remote_write_code(pid_t pid, uint64_t address, const uint8_t *code, size_t size)
{
    return HOST_NUMBER(write_code(pid, address, code, size), false, "write %d %" PRIx64, pid,
                       address);
}

bool remote_read_each(pid_t pid, const uint64_t *addresses, size_t count, void *buffer, size_t size)
{
    g_autofree struct iovec *remote = g_new0(struct iovec, count);
    for (size_t i = 0; i < count; i++)
        remote[i] = (struct iovec){(void *)addresses[i], size};
    memset(buffer, 0, count * size);
    // The kernel stops at the first that it cannot read.
    for (size_t done = 0; done < count;) {
        ssize_t got = remote_gather(pid, remote + done, count - done, (char *)buffer + done * size);
        if (got < 0 && errno != EFAULT)
            return false;
        done += MAX(got, 0) / size + 1;
    }
    return true;
}

int remote_locate(pid_t pid, const char *path)
{
    g_autofree char *base = g_strdup_printf("/proc/%d/%s", pid, *path == '/' ? "root" : "cwd");
    int base_fd = open(base, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = base_fd < 0 ? -1 : file_locate(base_fd, path);
    file_close(base_fd);
    return fd;
}

static ssize_t stat_remote(pid_t pid, const char *path, struct stat *status)
{
    int fd = remote_locate(pid, path);
    bool is_there = fd >= 0 && fstat(fd, status) == 0;
    file_close(fd);
    return is_there ? (ssize_t)sizeof *status : -1;
}

bool remote_stat(pid_t pid, const char *path, struct stat *status)
{
    return HOST_FILL(status, sizeof *status, stat_remote(pid, path, status), "stat %s in %d", path,
                     pid) == sizeof *status;
}

// With a slash between the names.
static GString *find_remote(pid_t pid, const char *path, const char *pattern)
{
    int fd = remote_locate(pid, path);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(HostFolder) folder = host_folder_open(link);
    file_close(fd);
    GString *names = g_string_new(NULL);
    for (const char *name; (name = host_folder_next(folder));)
        if (g_pattern_match_simple(pattern, name))
            g_string_append_printf(names, "%s%s", names->len ? "/" : "", name);
    return names;
}

char **remote_find(pid_t pid, const char *folder, const char *pattern)
{
    g_autoptr(GString) names =
        HOST_TEXT(find_remote(pid, folder, pattern), "find %s/%s in %d", folder, pattern, pid);
    return g_strsplit(names ? names->str : "", "/", -1);
}

static int connect_remote(pid_t pid, const char *path)
{
    int path_fd = remote_locate(pid, path);
    if (path_fd < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", path_fd);
    struct ucred peer;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_target =
        fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid == pid;
    close(path_fd);
    if (is_target)
        return fd;
    file_close(fd);
    return -1;
}

int remote_connect(pid_t pid, const char *path)
{
    return HOST_HANDLE(connect_remote(pid, path), "connect %s in %d", path, pid);
}

bool remote_send(int socket_fd, const void *bytes, size_t size)
{
    return HOST_NUMBER(send(socket_fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size, false, "send");
}

bool remote_receive(int socket_fd, GByteArray *bytes, size_t limit)
{
    uint8_t chunk[16384];
    while (bytes->len < limit) {
        size_t room = MIN(sizeof chunk, limit - bytes->len);
        ssize_t got = HOST_FILL(chunk, room, recv(socket_fd, chunk, room, 0), "receive");
        if (got <= 0)
            return got < 0 && (errno == EAGAIN || errno == EINTR);
        g_byte_array_append(bytes, chunk, got);
    }
    return true;
}

bool remote_wait(int socket_fd, int64_t deadline_ns)
{
    int64_t left_ms = (deadline_ns - clock_now_ns()) / NS_PER_MS;
    struct pollfd ready = {socket_fd, POLLIN};
    return left_ms > 0 && HOST_NUMBER(poll(&ready, 1, (int)left_ms) != 0, false, "wait");
}
