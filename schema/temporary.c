#include "schema/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

// A handler can neither lock nor follow a pointer that another thread may free.
static struct {
    atomic_bool in_use;
    char path[PATH_MAX];
} slots[8];
static GMutex lock;

char *temporary_name(const char *folder)
{
    g_autofree char *name = g_strdup_printf(".stallscope-%08x%08x", g_random_int(), g_random_int());
    char *path = g_build_filename(folder, name, NULL);
    temporary_add(path);
    return path;
}

int temporary_create(const char *target, mode_t mode, char **path)
{
    g_autofree char *folder = g_path_get_dirname(target);
    *path = temporary_name(folder);
    return open(*path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

bool temporary_rename(char **path, const char *target, bool replace)
{
    int rc = renameat2(AT_FDCWD, *path, AT_FDCWD, target, replace ? 0 : RENAME_NOREPLACE);
    if (rc != 0 && errno == EINVAL) // a file system without that flag
        rc = rename(*path, target);
    if (rc != 0)
        return false;
    temporary_remove(*path);
    g_clear_pointer(path, g_free);
    return true;
}

void temporary_add(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    size_t i = 0;
    while (i < G_N_ELEMENTS(slots) && slots[i].in_use)
        i++;
    g_assert(i < G_N_ELEMENTS(slots));
    // No file can be made at a longer path.
    slots[i].in_use = g_strlcpy(slots[i].path, path, PATH_MAX) < PATH_MAX;
}

void temporary_remove(const char *path)
{
    if (!path)
        return;
    unlink(path);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++)
        if (slots[i].in_use && g_str_equal(slots[i].path, path))
            slots[i].in_use = false;
}

void temporary_remove_all(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++)
        if (slots[i].in_use)
            unlink(slots[i].path);
}
