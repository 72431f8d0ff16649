// The host's small files and folders: /proc, /sys and cgroups. A failure sets errno.
#pragma once

#include "profiler/host/host.h"

#include <stdio.h>
#include <sys/stat.h>

// The whole file, NUL-terminated, or NULL. `length` may be NULL.
char *host_read(size_t *length, const char *format, ...) G_GNUC_PRINTF(2, 3);
// As much as one read gives, NUL-terminated in `size` bytes. Returns its length, or -1. Allocates
// nothing.
ssize_t host_read_start(const char *path, char *text, size_t size);
// The same, for a path that a target controls: it fails for all but a regular file.
ssize_t host_read_regular(const char *path, char *text, size_t size);
// For reading a long file line by line; NULL on failure.
FILE *host_fopen(const char *path);

// Follows symbolic links.
bool host_stat(const char *path, struct stat *status);
// As access(2).
bool host_allows(const char *path, int mode);
// Where a symbolic link points, or NULL.
char *host_read_link(const char *path);
// The paths that match a shell pattern, in order. Never NULL.
char **host_glob(const char *pattern);
// The names of the folders in a folder of cgroups, which has many more files. Never NULL.
char **host_subfolders(const char *path);

struct host_folder;

// NULL on failure, which the other two accept.
struct host_folder *host_folder_open(const char *path);
// The next name, valid until the next call; NULL after the last.
const char *host_folder_next(struct host_folder *folder);
void host_folder_close(struct host_folder *folder);
typedef struct host_folder HostFolder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostFolder, host_folder_close)
