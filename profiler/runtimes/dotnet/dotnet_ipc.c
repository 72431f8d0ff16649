#include "profiler/runtimes/dotnet/dotnet_ipc.h"

#include "profiler/host/file_open.h"
#include "profiler/host/proc.h"
#include "profiler/host/remote.h"

#define MAGIC "DOTNET_IPC_V1"
#define BUFFER_MB 16

// The command set, then the command.
enum command {
    STOP_TRACING = 0x0102,
    COLLECT_TRACING = 0x0302,
    ENABLE_PERF_MAP = 0x0504,
    DISABLE_PERF_MAP = 0x0604,
    REPLY_OK = 0x00ff,
};

// The socket's name ends with a key made of the start time, which we need not repeat: only the
// process's own socket lets us connect.
GPtrArray *dotnet_sockets(pid_t pid)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    struct proc_status status;
    g_auto(GStrv) environment = remote_words(pid, "environ");
    const char *folder = environment ? g_environ_getenv(environment, "TMPDIR") : NULL;
    folder = folder && *folder ? folder : "/tmp";
    if (!proc_status(pid, &status))
        return paths;
    g_autofree char *pattern = g_strdup_printf("dotnet-diagnostic-%d-*-socket", status.own_pid);
    g_auto(GStrv) names = remote_find(pid, folder, pattern);
    for (char **name = names; *name; name++)
        g_ptr_array_add(paths, g_build_filename(folder, *name, NULL));
    return paths;
}

static void put_number(GByteArray *message, uint64_t number, size_t size)
{
    uint64_t little = GUINT64_TO_LE(number);
    g_byte_array_append(message, (const uint8_t *)&little, size);
}

static uint64_t get_number(const uint8_t *bytes, size_t size)
{
    uint64_t little = 0;
    memcpy(&little, bytes, size);
    return GUINT64_FROM_LE(little);
}

static int request(pid_t pid, const char *path, enum command command, const void *payload,
                   size_t size)
{
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_byte_array_append(message, (const uint8_t *)MAGIC, sizeof MAGIC);
    put_number(message, DOTNET_HEADER_BYTES + size, 2);
    put_number(message, command, 4);
    g_byte_array_append(message, payload, size);
    int fd = remote_connect(pid, path);
    if (fd < 0 || remote_send(fd, message->data, message->len))
        return fd;
    file_close(fd);
    return -1;
}

bool dotnet_reply_is_ok(const GByteArray *reply)
{
    return reply->len >= DOTNET_HEADER_BYTES && memcmp(reply->data, MAGIC, sizeof MAGIC) == 0 &&
           get_number(reply->data + sizeof MAGIC + 2, 2) == REPLY_OK;
}

int dotnet_start_events(pid_t pid, const char *path)
{
    static const char provider[] = "Microsoft-Windows-DotNETRuntime";
    g_autoptr(GByteArray) payload = g_byte_array_new();
    put_number(payload, BUFFER_MB, 4);
    put_number(payload, 1, 4); // in the nettrace format
    put_number(payload, 0, 1); // with no rundown
    put_number(payload, 1, 4); // from one provider:
    put_number(payload, 1, 8); // the GC keyword
    put_number(payload, 4, 4); // at the informational level
    put_number(payload, sizeof provider, 4);
    for (size_t i = 0; i < sizeof provider; i++)
        put_number(payload, provider[i], 2);
    put_number(payload, 0, 4); // with no filter
    return request(pid, path, COLLECT_TRACING, payload->data, payload->len);
}

uint64_t dotnet_reply_session_id(const GByteArray *reply)
{
    return get_number(reply->data + DOTNET_HEADER_BYTES, 8);
}

int dotnet_stop_events(pid_t pid, const char *path, uint64_t session_id)
{
    uint64_t id = GUINT64_TO_LE(session_id);
    return request(pid, path, STOP_TRACING, &id, sizeof id);
}

int dotnet_switch_perf_map(pid_t pid, const char *path, bool on)
{
    uint32_t map_alone = GUINT32_TO_LE(3); // with no jitdump file
    return on ? request(pid, path, ENABLE_PERF_MAP, &map_alone, sizeof map_alone)
              : request(pid, path, DISABLE_PERF_MAP, NULL, 0);
}
