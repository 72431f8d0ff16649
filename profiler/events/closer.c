#include "profiler/events/closer.h"

#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

static GThreadPool *pool; // one for the process, as its descriptors are

static void close_one(void *fd_plus_one, void *unused G_GNUC_UNUSED)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

void closer_close(int fd)
{
    g_autoptr(GError) error = NULL;
    if (!pool)
        pool = g_thread_pool_new(close_one, NULL, 1, true, &error);
    if (error) {
        closer_wait();
        close(fd);
    } else {
        g_thread_pool_push(pool, GINT_TO_POINTER(fd + 1), NULL);
    }
}

void closer_wait(void)
{
    if (pool)
        g_thread_pool_free(g_steal_pointer(&pool), false, true);
}
