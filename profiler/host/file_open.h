// Opens files at paths that a target controls.
#pragma once

#include <sys/types.h>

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
