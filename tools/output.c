#include "tools/output.h"

#include "schema/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_fail(const char *path, int cause, GError **error)
{
    return stall_fail(error, STALL_ERROR_FAILED, "cannot write %s: %s",
                      g_str_equal(path, "-") ? "to standard output" : path,
                      stall_file_trouble(cause));
}

static bool cannot_write(const char *path, GError **error)
{
    return output_fail(path, errno, error);
}

static bool check_replaceable(const char *path, GError **error)
{
    static const char magic[] = "SQLite format 3";
    char head[sizeof magic] = "";
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return cannot_write(path, error);
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    if (size == sizeof head && memcmp(head, magic, sizeof magic) == 0)
        return stall_fail(error, STALL_ERROR_FAILED,
                          "%s is a recording or another database, and is left as it is; choose "
                          "another name",
                          path);
    return true;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// A shell may have opened a file there to append to it, which a rename would undo.
bool output_is_stdout(const char *path)
{
    struct stat named, out;
    return g_str_equal(path, "-") ||
           ((g_str_has_prefix(path, "/dev/") || g_str_has_prefix(path, "/proc/")) &&
            stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
            is_same_file(&named, &out));
}

// `old` describes what the file will replace, and may be NULL.
static FILE *open_temporary(struct output *output, const struct stat *old)
{
    output->target = old ? realpath(output->path, NULL) : g_strdup(output->path);
    if (!output->target)
        return NULL;
    int fd = temporary_create(output->target, old ? old->st_mode & 0777 : 0666, &output->temporary);
    if (fd < 0)
        return NULL;
    if (old) // the umask has taken from them; a file system with no permissions refuses
        fchmod(fd, old->st_mode & 0777);
    return fdopen(fd, "w");
}

struct output *output_open(const char *path, GError **error)
{
    g_autoptr(Output) output = g_new0(struct output, 1);
    output->path = g_strdup(path);
    // Past a limit on file size, a write should fail instead of killing us with half a file left.
    signal(SIGXFSZ, SIG_IGN);

    struct stat old;
    if (output_is_stdout(path))
        output->stream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    else if (stat(path, &old) != 0)
        output->stream = errno == ENOENT && *path && !g_str_has_suffix(path, "/")
                             ? open_temporary(output, NULL)
                             : NULL;
    else if (!S_ISREG(old.st_mode))
        output->stream = fopen(path, "we");
    else if (check_replaceable(path, error))
        output->stream = open_temporary(output, &old);
    else
        return NULL;

    if (!output->stream) {
        cannot_write(path, error);
        return NULL;
    }
    return g_steal_pointer(&output);
}

bool output_check(const char *path, GError **error)
{
    // Opening a pipe and closing it again would end its reader.
    struct stat old;
    if (stat(path, &old) == 0 && S_ISFIFO(old.st_mode))
        return true;
    g_autoptr(Output) output = output_open(path, error);
    return output != NULL;
}

bool output_check_appendable(const char *path, GError **error)
{
    return !g_file_test(path, G_FILE_TEST_IS_REGULAR) || check_replaceable(path, error);
}

bool output_spares(const char *path, const char *input, GError **error)
{
    struct stat from, to;
    bool found = (g_str_equal(input, "-") ? fstat(STDIN_FILENO, &from) : stat(input, &from)) == 0;
    if (found && S_ISREG(from.st_mode) && stat(path, &to) == 0 && is_same_file(&from, &to))
        return stall_fail(error, STALL_ERROR_USAGE, "-o names the input; choose another name");
    return true;
}

bool output_write(int fd, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(fd, text, left);
        if (written < 0 && errno == EAGAIN) // a program that shares it has made it non-blocking
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        text += MAX(written, 0);
        left -= MAX(written, 0);
    }
    return true;
}

bool output_replace(const char *path, const char *text, GError **error)
{
    g_autoptr(Output) output = output_open(path, error);
    return output && (output_write(fileno(output->stream), text) || cannot_write(path, error)) &&
           output_commit(output, error);
}

bool output_commit(struct output *output, GError **error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        fclose(g_steal_pointer(&output->stream)) != 0)
        return cannot_write(output->path, error);
    if (output->temporary && !temporary_rename(&output->temporary, output->target, true))
        return cannot_write(output->path, error);
    return true;
}

void output_free(struct output *output)
{
    if (!output)
        return;
    if (output->stream)
        fclose(output->stream);
    temporary_remove(output->temporary);
    g_free(output->temporary);
    g_free(output->target);
    g_free(output->path);
    g_free(output);
}
