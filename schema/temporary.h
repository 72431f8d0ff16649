// The temporary files of this process, so that a signal's handler can remove them.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// A hidden, random path in `folder`, already added. Create it with O_EXCL, and free it with g_free.
char *temporary_name(const char *folder);

// A file appears whole or not at all by way of these two. Both set errno on failure.
//
// Creates an empty file beside `target`, since a rename cannot cross file systems, and returns its
// descriptor or -1. Either way `*path` is set, as by temporary_name.
int temporary_create(const char *target, mode_t mode, char **path);
// Renames it to `target`, and frees and clears `*path`. Without `replace`, EEXIST spares a file
// that is there, where the file system can tell.
bool temporary_rename(char **path, const char *target, bool replace);

// Call it before the file is made. Any thread may.
void temporary_add(const char *path);

// Removes a file that was added, if it is there, and forgets it. NULL is ignored.
void temporary_remove(const char *path);

// For a process that is about to end. It is safe in a signal's handler.
void temporary_remove_all(void);
