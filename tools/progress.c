#include "tools/progress.h"

#include <stdio.h>
#include <unistd.h>

#define REDRAW_US (500 * G_TIME_SPAN_MILLISECOND)

struct progress {
    const char *doing;
    GAsyncQueue *stop; // anything in it ends the thread
    GThread *thread;
};

static void *show(void *data)
{
    const struct progress *progress = data;
    int64_t start_us = g_get_monotonic_time();
    bool shown = false;
    // The cursor is left at the margin, so that a message from the work overwrites the line.
    for (; !g_async_queue_timeout_pop(progress->stop, REDRAW_US); shown = true)
        fprintf(stderr, "stallscope: %s... %.0f s\033[K\r", progress->doing,
                (double)(g_get_monotonic_time() - start_us) / G_TIME_SPAN_SECOND);
    if (shown)
        fputs("\033[K", stderr);
    return NULL;
}

bool progress_can_show(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp()) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

struct progress *progress_start(const char *doing)
{
    if (!progress_can_show())
        return NULL;
    struct progress *progress = g_new(struct progress, 1);
    *progress = (struct progress){doing, g_async_queue_new()};
    progress->thread = g_thread_new("progress", show, progress);
    return progress;
}

void progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    g_async_queue_push(progress->stop, progress);
    g_thread_join(progress->thread);
    g_async_queue_unref(progress->stop);
    g_free(progress);
}
