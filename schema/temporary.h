// The temporary files of this process, so that a signal's handler can remove them.
#pragma once

// A hidden, random path in `folder`, already added. Create it with O_EXCL, and free it with g_free.
char *temporary_name(const char *folder);

// Call it before the file is made. Any thread may.
void temporary_add(const char *path);

// Removes a file that was added, if it is there, and forgets it. NULL is ignored.
void temporary_remove(const char *path);

// For a process that is about to end. It is safe in a signal's handler.
void temporary_remove_all(void);
