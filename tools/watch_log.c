#include "tools/watch_log.h"

#include "tools/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_WAITING_BYTES (4 << 20)
#define GRACE_NS NS_PER_S

struct log {
    char *path; // NULL for standard output
    struct status *status;
    struct background *background;
    GString *waiting;
    int waiting_lines;
    int64_t lost_lines, told_lines;
    bool is_failing, has_ended;

    // The thread's own while it is busy.
    int fd, failure; // an errno
    GString *text;
    int lines;
};

// Opening a named pipe waits for its reader.
static int open_to_append(const char *path, int flags)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, 0666);
}

struct log *log_new(const char *path, struct status *status, GError **error)
{
    bool is_stdout = output_is_stdout(path);
    if (!is_stdout && !output_check_appendable(path, error))
        return NULL;
    // A pipe that has no reader yet is opened with the first line.
    int fd = is_stdout ? STDOUT_FILENO : open_to_append(path, O_NONBLOCK);
    if (fd < 0 && errno != ENXIO) {
        output_fail(path, errno, error);
        return NULL;
    }
    struct background *background = background_new("lines", error);
    if (!background)
        return NULL;
    struct log *log = g_new(struct log, 1);
    *log = (struct log){
        is_stdout ? NULL : g_strdup(path), status, background, g_string_new(NULL), .fd = fd,
        .text = g_string_new(NULL)};
    return log;
}

void log_free(struct log *log)
{
    if (!log || background_is_busy(log->background))
        return;
    background_free(log->background);
    if (log->path && log->fd >= 0)
        close(log->fd);
    g_string_free(log->waiting, true);
    g_string_free(log->text, true);
    g_free(log->path);
    g_free(log);
}

bool log_is_terminal(const struct log *log)
{
    return !log->path && isatty(STDOUT_FILENO);
}

static bool is_still_named(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static void write_text(void *data)
{
    struct log *log = data;
    if (log->path && (log->failure || !is_still_named(log->fd, log->path))) {
        if (log->fd >= 0)
            close(log->fd);
        log->fd = open_to_append(log->path, 0);
    }
    log->failure = log->fd >= 0 && output_write(log->fd, log->text->str) ? 0 : errno;
}

static char *lost_words(const struct log *log, int64_t lines)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " line%s could not be written to %s", lines,
                           lines == 1 ? "" : "s", log->path ?: "standard output");
}

static void warn(const struct log *log, const char *message)
{
    g_autofree char *warning = g_strconcat("warning: ", message, NULL);
    status_say(log->status, warning);
}

// Trouble is told once as it begins, and what it cost once it is over.
static void take_result(struct log *log)
{
    log->has_ended |= !log->path && (log->failure == EPIPE || log->failure == EBADF);
    log->lost_lines += log->failure && log->failure != EPIPE ? log->lines : 0;
    log->lines = 0;
    if (log->failure && !log->is_failing && !log->has_ended) {
        g_autoptr(GError) error = NULL;
        output_fail(log->path ?: "-", log->failure, &error);
        warn(log, error->message);
    } else if (!log->failure && log->lost_lines > log->told_lines) {
        g_autofree char *message = lost_words(log, log->lost_lines - log->told_lines);
        warn(log, message);
        log->told_lines = log->lost_lines;
    }
    log->is_failing = log->failure;
}

static void pass_on(struct log *log)
{
    if (background_is_busy(log->background))
        return;
    if (log->lines > 0)
        take_result(log);
    if (log->waiting_lines == 0 || log->has_ended)
        return;
    g_string_assign(log->text, log->waiting->str);
    g_string_truncate(log->waiting, 0);
    log->lines = log->waiting_lines;
    log->waiting_lines = 0;
    background_push(log->background, write_text, log);
}

void log_add(struct log *log, char *line)
{
    if (log->waiting->len < MOST_WAITING_BYTES) {
        g_string_append(log->waiting, line);
        log->waiting_lines++;
    } else {
        log->lost_lines++;
    }
    g_free(line);
    pass_on(log);
}

bool log_tend(struct log *log)
{
    pass_on(log);
    // So that `watch | head -1` ends without waiting for a second spike.
    struct pollfd out = {STDOUT_FILENO};
    log->has_ended |= !log->path && poll(&out, 1, 0) > 0;
    return !log->has_ended;
}

bool log_finish(struct log *log, GError **error)
{
    for (pass_on(log); log->lines > 0; pass_on(log))
        if (!target_await(log->status->target, log->background, INT64_MAX, GRACE_NS)) {
            log->lost_lines += log->lines + log->waiting_lines;
            break;
        }
    g_autofree char *message = lost_words(log, log->lost_lines);
    return log->lost_lines == 0 || stall_fail(error, STALL_ERROR_FAILED, "%s", message);
}
