#include "profiler/stacks/names/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

bool debuginfod_is_wanted(void)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

#ifdef STATIC_BINARY

int debuginfod_fetch(G_GNUC_UNUSED const char *build_id, G_GNUC_UNUSED int *stopping,
                     GError **error)
{
    g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                "a static stallscope cannot use debuginfod");
    return -1;
}

#else

// The library is loaded on demand, as libdw does it: linking it would bring in curl and TLS, and
// slow every start.
struct library {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
    int (*find_debuginfo)(void *client, const char *hex, int zero, char **path);
};

static _Thread_local int *stop_flag;

static int should_stop(G_GNUC_UNUSED void *client, G_GNUC_UNUSED long done,
                       G_GNUC_UNUSED long total)
{
    return g_atomic_int_get(stop_flag);
}

static bool load(struct library *library)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    return handle && (library->begin = dlsym(handle, "debuginfod_begin")) &&
           (library->end = dlsym(handle, "debuginfod_end")) &&
           (library->set_progressfn = dlsym(handle, "debuginfod_set_progressfn")) &&
           (library->find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo"));
}

int debuginfod_fetch(const char *build_id, int *stopping, GError **error)
{
    struct library library;
    void *client = load(&library) ? library.begin() : NULL;
    if (!client) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                    "DEBUGINFOD_URLS is set, but libdebuginfod is not installed");
        return -1;
    }
    stop_flag = stopping;
    library.set_progressfn(client, should_stop);
    int result = library.find_debuginfo(client, build_id, 0, NULL);
    library.end(client);
    if (result < 0 && result != -ENOENT)
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED, "debuginfod failed: %s",
                    g_strerror(-result));
    return MAX(result, -1);
}

#endif
