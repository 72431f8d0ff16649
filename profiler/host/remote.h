// Looks into a target process, which may be in a container, may be hostile, and may be gone.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/uio.h>

// The words of /proc/PID/`file`, which is "cmdline" or "environ". NULL if it is empty or
// unreadable.
char **remote_words(pid_t pid, const char *file);

// Copies `pieces` of its memory to one buffer, and stops at the first that cannot be read. Returns
// the bytes copied, or -1 and errno.
ssize_t remote_gather(pid_t pid, const struct iovec *pieces, size_t count, void *buffer);
// The same for one piece, with 0 for a failure.
size_t remote_copy(pid_t pid, uint64_t address, void *buffer, size_t size);
// Whether all of it was copied.
bool remote_read_memory(pid_t pid, uint64_t address, void *buffer, size_t size);
// Only for taking back a breakpoint of ours. It fails in a shared mapping.
bool remote_write_code(pid_t pid, uint64_t address, const uint8_t *code, size_t size);

#define REMOTE_EACH_LIMIT 1024

// Reads `size` bytes at each of up to that many addresses, into one buffer. What is not mapped
// reads as zeros. False if the process has gone, or may not be read.
bool remote_read_each(pid_t pid, const uint64_t *addresses, size_t count, void *buffer,
                      size_t size);

// An O_PATH descriptor of `path` as the process sees it, from its root or its working folder. No
// symbolic link leads out of its root. Returns -1 on failure. It asks the machine itself, and so
// is for this folder.
int remote_locate(pid_t pid, const char *path);

// These find `path` in that way.
bool remote_stat(pid_t pid, const char *path, struct stat *status);
// The names in a folder that match `pattern`, which may have * and ?. Never NULL.
char **remote_find(pid_t pid, const char *folder, const char *pattern);

// Connects to the Unix socket at `path` in the process's file system, without blocking. Returns -1
// unless it is the process itself that listens there.
int remote_connect(pid_t pid, const char *path);

// Sends a short message whole.
bool remote_send(int socket_fd, const void *bytes, size_t size);

// Appends what has arrived on a socket, up to `limit` bytes in all. False once it has ended.
bool remote_receive(int socket_fd, GByteArray *bytes, size_t limit);

// Waits for more to arrive. False if the session's clock reaches `deadline_ns` first.
bool remote_wait(int socket_fd, int64_t deadline_ns);
