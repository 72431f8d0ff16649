#include "tools/background.h"

#include "profiler/host/priority.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct job {
    void (*run)(void *); // NULL ends the thread
    void *data;
};

struct background {
    GThread *thread;
    GAsyncQueue *jobs;
    atomic_uint unfinished;
    int finished_fd;
};

static void *work(void *data)
{
    struct background *background = data;
    priority_give_way();
    for (;;) {
        g_autofree struct job *job = g_async_queue_pop(background->jobs);
        if (!job->run)
            return NULL;
        job->run(job->data);
        background->unfinished--;
        eventfd_write(background->finished_fd, 1);
    }
}

struct background *background_new(const char *name, GError **error)
{
    struct background *background = g_new0(struct background, 1);
    background->jobs = g_async_queue_new_full(g_free);
    background->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (background->finished_fd >= 0)
        background->thread = g_thread_try_new(name, work, background, NULL);
    if (background->thread)
        return background;
    g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED, "cannot start a thread: %s",
                background->finished_fd < 0 ? stall_file_trouble(errno)
                                            : "check the limits on processes and memory");
    background_free(background);
    return NULL;
}

void background_free(struct background *background)
{
    if (!background || background->unfinished > 0)
        return;
    if (background->thread) {
        background_push(background, NULL, NULL);
        g_thread_join(background->thread);
    }
    if (background->finished_fd >= 0)
        close(background->finished_fd);
    g_async_queue_unref(background->jobs);
    g_free(background);
}

void background_push(struct background *background, void (*job)(void *), void *data)
{
    background->unfinished++;
    g_async_queue_push(background->jobs, g_memdup2(&(struct job){job, data}, sizeof(struct job)));
}

bool background_is_busy(struct background *background)
{
    eventfd_t count;
    eventfd_read(background->finished_fd, &count);
    return background->unfinished > 0;
}

int background_fd(const struct background *background)
{
    return background->finished_fd;
}
