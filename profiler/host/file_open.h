// Opens files on the machine itself, whatever the host.
#pragma once

#include <glib.h>
#include <sys/types.h>

// All of a file whose path we trust, from `folder_fd` or AT_FDCWD. NULL and errno on failure.
GString *file_read_whole(int folder_fd, const char *path);

// The rest are for paths that a target controls.

// An O_PATH descriptor of the root folder of a thread, or -1 if it is gone or may not be read.
int file_locate_root(pid_t task);
// An O_PATH descriptor of `path`, whose symbolic links cannot lead out of `root_fd`. With a
// `root_fd` of -1 it is an ordinary path. Returns -1 and sets errno on failure.
int file_locate(int root_fd, const char *path);
// Trades an O_PATH descriptor, or -1, for one that reads. Fails with EINVAL for all but a regular
// file: opening a FIFO blocks, and opening a device may act on it.
int file_reopen(int path_fd);
// Both of these.
int file_open(int root_fd, const char *path);
// Closes `fd` unless it is -1.
void file_close(int fd);
