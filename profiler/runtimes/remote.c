#include "profiler/runtimes/remote.h"

#include "profiler/host/clock.h"
#include "profiler/session/session.h"
#include "profiler/stacks/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

char **remote_words(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file), *text = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, NULL) || size == 0)
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(words, text + at);
    return g_strv_builder_end(words);
}

bool remote_read_memory(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool remote_read_each(pid_t pid, const uint64_t *addresses, size_t count, void *buffer, size_t size)
{
    g_autofree struct iovec *remote = g_new(struct iovec, count);
    for (size_t i = 0; i < count; i++)
        remote[i] = (struct iovec){(void *)addresses[i], size};
    memset(buffer, 0, count * size);
    // The kernel stops at the first that it cannot read.
    for (size_t done = 0; done < count;) {
        struct iovec local = {(char *)buffer + done * size, (count - done) * size};
        ssize_t got = process_vm_readv(pid, &local, 1, remote + done, count - done, 0);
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

int remote_connect(pid_t pid, const char *path)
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

bool remote_send(int socket_fd, const void *bytes, size_t size)
{
    return send(socket_fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool remote_receive(int socket_fd, GByteArray *bytes, size_t limit)
{
    uint8_t chunk[16384];
    while (bytes->len < limit) {
        ssize_t got = recv(socket_fd, chunk, MIN(sizeof chunk, limit - bytes->len), 0);
        if (got <= 0)
            return got < 0 && (errno == EAGAIN || errno == EINTR);
        g_byte_array_append(bytes, chunk, got);
    }
    return true;
}

bool remote_wait(int socket_fd, int64_t deadline_ns)
{
    int64_t left_ms = (deadline_ns - clock_now_ns()) / NS_PER_MS;
    return left_ms > 0 && poll(&(struct pollfd){socket_fd, POLLIN}, 1, (int)left_ms) != 0;
}
