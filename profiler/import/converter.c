#include "profiler/import/converter.h"

#include "schema/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct converter {
    char *program;
    char *command; // for messages
    char *copy_path;
    int copy_fd, stderr_fd; // or -1
    GPid pid;               // 0 unless it runs
};

struct converter *converter_new(const char *program, const char *if_missing, GError **error)
{
    char *path = g_find_program_in_path(program);
    if (!path) {
        g_set_error_literal(error, STALL_ERROR, STALL_ERROR_INPUT, if_missing);
        return NULL;
    }
    struct converter *converter = g_new(struct converter, 1);
    *converter = (struct converter){path, .copy_fd = -1, .stderr_fd = -1};
    return converter;
}

static int reap(struct converter *converter)
{
    int status = 0;
    while (waitpid(converter->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    converter->pid = 0;
    return status;
}

void converter_free(struct converter *converter)
{
    if (!converter)
        return;
    if (converter->pid) {
        kill(converter->pid, SIGTERM);
        reap(converter);
    }
    if (converter->copy_fd >= 0)
        close(converter->copy_fd);
    if (converter->stderr_fd >= 0)
        close(converter->stderr_fd);
    temporary_remove(converter->copy_path);
    g_free(converter->copy_path);
    g_free(converter->command);
    g_free(converter->program);
    g_free(converter);
}

static int64_t cannot_copy(GError **error)
{
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                "cannot copy it to %s: %s (TMPDIR chooses the folder)", g_get_tmp_dir(),
                stall_file_trouble(errno));
    return -1;
}

int64_t converter_copy(struct converter *converter, const char *suffix, struct bytes *bytes,
                       int64_t count, GError **error)
{
    if (!converter->copy_path) {
        converter->copy_path = g_strdup_printf("%s/.stallscope-%08x%08x%s", g_get_tmp_dir(),
                                               g_random_int(), g_random_int(), suffix);
        temporary_add(converter->copy_path);
        converter->copy_fd =
            open(converter->copy_path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    int fd = converter->copy_fd;
    off_t before = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (before < 0)
        return cannot_copy(error);
    int64_t copied = 0;
    while (copied < count) {
        size_t size;
        const uint8_t *data = bytes_peek(bytes, 1, &size);
        if (size == 0)
            break;
        ssize_t written = write(fd, data, MIN(size, (uint64_t)(count - copied)));
        if (written < 0)
            return cannot_copy(error);
        bytes_skip(bytes, written);
        copied += written;
    }
    if (copied < count && count != INT64_MAX && ftruncate(fd, before) != 0)
        return cannot_copy(error);
    return copied;
}

struct bytes *converter_start(struct converter *converter, const char *const *arguments,
                              const char *path, GError **error)
{
    // An absolute path is never taken for an option.
    g_autofree char *folder = g_get_current_dir();
    path = path ? path : converter->copy_path;
    g_autofree char *absolute =
        g_build_filename(g_path_is_absolute(path) ? "/" : folder, path, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, converter->program);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_strv_builder_add(builder, absolute);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *name = g_path_get_basename(converter->program);
    converter->command = g_strconcat(name, " ", arguments[0], NULL);
    converter->stderr_fd = memfd_create("stderr", MFD_CLOEXEC);

    g_autoptr(GError) cause = NULL;
    int stdout_fd;
    if (g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, -1, -1,
            converter->stderr_fd, NULL, NULL, 0, &converter->pid, NULL, &stdout_fd, NULL, &cause))
        return bytes_adopt(stdout_fd);
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "%s; install %s again", cause->message,
                name);
    return NULL;
}

bool converter_wait(struct converter *converter, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (g_spawn_check_wait_status(reap(converter), &cause))
        return true;
    char words[300] = {0};
    bool spoke = pread(converter->stderr_fd, words, sizeof words - 1, 0) > 0;
    return stall_fail(error, STALL_ERROR_INPUT,
                      "'%s' cannot read it (%s); copy it again, or read it with the version that "
                      "recorded it",
                      converter->command,
                      spoke ? g_strstrip(g_strdelimit(words, "\t\r\n", ' ')) : cause->message);
}
