#include "profiler/host/host.h"

#include "profiler/host/file_open.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static _Thread_local struct host *current;

struct host *host_use(struct host *host)
{
    struct host *before = current;
    current = host;
    return before;
}

bool host_is_live(void)
{
    return !host_stands_in(current);
}

// Takes over `text`, and leaves errno as the answer has it.
G_GNUC_PRINTF(2, 0) static GString *exchange(GString *text, const char *format, va_list arguments)
{
    int cause = errno;
    char *question = g_strdup_vprintf(format, arguments);
    if (current->answer) {
        if (text)
            g_string_free(text, true);
        text = current->answer(current, question);
        cause = errno;
    }
    errno = cause;
    if (current->observe)
        current->observe(current, question, text);
    g_free(question);
    errno = cause;
    return text;
}

// For a function whose last named parameter is `format`.
#define EXCHANGE(text)                                                                             \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        GString *exchanged = exchange(text, format, arguments);                                    \
        va_end(arguments);                                                                         \
        exchanged;                                                                                 \
    })

GString *host_exchange(GString *text, const char *format, ...)
{
    return EXCHANGE(text);
}

int64_t host_exchange_number(int64_t number, const char *format, ...)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64, number);
    g_autoptr(GString) answer = EXCHANGE(text);
    return answer ? g_ascii_strtoll(answer->str, NULL, 10) : number;
}

ssize_t host_exchange_bytes(ssize_t filled, void *buffer, size_t size, const char *format, ...)
{
    g_autoptr(GString) answer = EXCHANGE(filled < 0 ? NULL : g_string_new_len(buffer, filled));
    if (!answer)
        return -1;
    size = MIN(size, answer->len);
    if (size > 0)
        memcpy(buffer, answer->str, size);
    return (ssize_t)size;
}

GString *host_spell_outcome(bool succeeded, const GError *cause)
{
    GString *text = g_string_new(NULL);
    if (!succeeded)
        g_string_printf(text, "%d %s", cause ? cause->code : 0, cause ? cause->message : "");
    return text;
}

bool host_parse_outcome(const GString *answer, GError **error)
{
    if (!answer)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED, "the host has no answer");
    char *message;
    int code = (int)g_ascii_strtoll(answer->str, &message, 10);
    return answer->len == 0 || stall_fail(error, code, "%s", message + (*message == ' '));
}

bool host_exchange_outcome(bool succeeded, GError **error, const char *format, ...)
{
    g_autoptr(GString) answer = EXCHANGE(host_spell_outcome(succeeded, error ? *error : NULL));
    return host_is_live() ? succeeded : host_parse_outcome(answer, error);
}

int host_exchange_handle(int fd, const char *format, ...)
{
    g_autoptr(GString) answer = EXCHANGE(fd < 0 ? NULL : g_string_new(NULL));
    return answer && !host_is_live() ? open("/dev/null", O_RDONLY | O_CLOEXEC) : fd;
}

static int64_t changed_ns(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (int64_t)((uint64_t)status.st_mtim.tv_sec * 1000000000 +
                                               (uint64_t)status.st_mtim.tv_nsec)
                                   : 0;
}

int host_exchange_file(int fd, const char *format, ...)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autoptr(GString) answer = EXCHANGE(path ? g_string_new(path) : NULL);
    if (!answer)
        return fd;
    if (!host_is_live())
        fd = file_open(-1, answer->str);
    if (fd < 0)
        return -1;
    int64_t own_ns = changed_ns(fd);
    if (host_exchange_number(own_ns, "changed %s", answer->str) == own_ns)
        return fd;
    close(fd);
    host_exchange_number(0, "another %s", answer->str); // no capture has this, so it is told of
    return -1;
}

pid_t host_pid(void)
{
    return (pid_t)HOST_NUMBER(getpid(), 0, "own pid");
}

uint32_t host_random(void)
{
    return (uint32_t)HOST_NUMBER(g_random_int(), 0, "random");
}
