#include "profiler/host/files.h"

#include "profiler/host/file_open.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

char *host_read(size_t *length, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GString *text = HOST_TEXT(file_read_whole(AT_FDCWD, path), "read %s", path);
    if (length)
        *length = text ? text->len : 0;
    return text ? g_string_free(text, false) : NULL;
}

static ssize_t read_once(const char *path, bool only_regular, char *text, size_t size)
{
    struct stat status;
    if (only_regular && (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))) {
        errno = ENOENT;
        return -1;
    }
    int fd =
        open(path, O_RDONLY | O_CLOEXEC | (only_regular ? O_NOFOLLOW | O_NONBLOCK | O_NOCTTY : 0));
    if (fd < 0)
        return -1;
    ssize_t got = read(fd, text, size);
    int cause = errno;
    close(fd);
    errno = cause;
    return got;
}

static ssize_t read_start(const char *path, bool only_regular, char *text, size_t size)
{
    ssize_t got =
        HOST_FILL(text, size - 1, read_once(path, only_regular, text, size - 1), "read %s", path);
    text[MAX(got, 0)] = '\0';
    return got;
}

ssize_t host_read_start(const char *path, char *text, size_t size)
{
    return read_start(path, false, text, size);
}

ssize_t host_read_regular(const char *path, char *text, size_t size)
{
    return read_start(path, true, text, size);
}

static bool has_host(void)
{
    struct host *host = host_use(NULL);
    host_use(host);
    return host != NULL;
}

FILE *host_fopen(const char *path)
{
    if (!has_host())
        return fopen(path, "re");
    size_t length;
    g_autofree char *text = host_read(&length, "%s", path);
    FILE *file = text ? fmemopen(NULL, length + 1, "w+") : NULL;
    if (file) {
        fwrite(text, 1, length, file);
        rewind(file);
    }
    return file;
}

bool host_stat(const char *path, struct stat *status)
{
    return HOST_FILL(status, sizeof *status, stat(path, status) == 0 ? (ssize_t)sizeof *status : -1,
                     "stat %s", path) == sizeof *status;
}

bool host_allows(const char *path, int mode)
{
    return HOST_NUMBER(access(path, mode) == 0, false, "access %s %d", path, mode);
}

static GString *read_link(const char *path)
{
    g_autofree char *target = g_file_read_link(path, NULL);
    return target ? g_string_new(target) : NULL;
}

char *host_read_link(const char *path)
{
    GString *target = HOST_TEXT(read_link(path), "link %s", path);
    return target ? g_string_free(target, false) : NULL;
}

// A line for each.
static GString *list_matches(const char *pattern)
{
    GString *lines = g_string_new(NULL);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        g_string_append_printf(lines, "%s%s", i ? "\n" : "", found.gl_pathv[i]);
    globfree(&found);
    return lines;
}

char **host_glob(const char *pattern)
{
    g_autoptr(GString) lines = HOST_TEXT(list_matches(pattern), "glob %s", pattern);
    return g_strsplit(lines ? lines->str : "", "\n", -1);
}

// With a slash between them.
static GString *list_subfolders(const char *path)
{
    GString *names = g_string_new(NULL);
    struct stat status; // a folder has two links, and one from each folder in it
    DIR *folder = stat(path, &status) == 0 && status.st_nlink != 2 ? opendir(path) : NULL;
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && !g_str_equal(entry->d_name, ".") &&
            !g_str_equal(entry->d_name, ".."))
            g_string_append_printf(names, "%s%s", names->len ? "/" : "", entry->d_name);
    closedir(folder);
    return names;
}

char **host_subfolders(const char *path)
{
    g_autoptr(GString) names = HOST_TEXT(list_subfolders(path), "folders %s", path);
    return g_strsplit(names ? names->str : "", "/", -1);
}

// The machine's own is read bit by bit, since /proc may have very many names.
struct host_folder {
    GDir *live;
    char **names, **next;
};

// With a slash between them, which no name holds.
static GString *list_names(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GString *names = folder ? g_string_new(NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_string_append_printf(names, "%s%s", names->len ? "/" : "", name);
    return names;
}

struct host_folder *host_folder_open(const char *path)
{
    struct host_folder folder = {0};
    if (has_host()) {
        g_autoptr(GString) names = HOST_TEXT(list_names(path), "list %s", path);
        folder.next = folder.names = names ? g_strsplit(names->str, "/", -1) : NULL;
    } else {
        folder.live = g_dir_open(path, 0, NULL);
    }
    return folder.live || folder.names ? g_memdup2(&folder, sizeof folder) : NULL;
}

const char *host_folder_next(struct host_folder *folder)
{
    if (folder && folder->live)
        return g_dir_read_name(folder->live);
    return folder && *folder->next ? *folder->next++ : NULL;
}

void host_folder_close(struct host_folder *folder)
{
    if (!folder)
        return;
    g_clear_pointer(&folder->live, g_dir_close);
    g_strfreev(folder->names);
    g_free(folder);
}
