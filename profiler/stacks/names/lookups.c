#include "profiler/stacks/names/lookups.h"

#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/host.h"
#include "profiler/host/priority.h"
#include "profiler/stacks/elf/source_lines.h"
#include "profiler/stacks/names/debuginfod.h"
#include "profiler/stacks/names/kallsyms.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

// A file's DWARF is let go when it has not been asked about for IDLE_US. New addresses trickle in
// for as long as a program runs, so DWARF that was slow to read is kept for so many times as long
// as that took: reading it again then takes at most 2% of a CPU.
#define IDLE_US (5 * G_USEC_PER_SEC)
#define IDLE_READING_TIMES 50
#define OPEN_FILE_LIMIT 32
// The largest file does not count, or any question about a library would push a large program out.
#define OPEN_BYTES_LIMIT (UINT64_C(256) << 20)

struct worker {
    struct lookups *lookups;
    GThread *thread;
    GAsyncQueue *queue; // struct lookup; the worker itself says to stop

    // These belong to the thread.
    struct kallsyms *kallsyms;
    GQueue files; // struct open_file, the most recently used first
};

struct open_file {
    struct stat status;
    struct source_lines *lines;
    int64_t used_us, idle_limit_us;
};

struct lookups {
    struct worker reader, downloader; // a download must not hold up the names that are at hand
    GAsyncQueue *finished;
    size_t pending[LOOKUP_DOWNLOAD + 1];
    int stopping;
};

static void clear_frame(void *data)
{
    g_clear_pointer(&((struct lookup_frame *)data)->places, g_array_unref);
}

struct lookup *lookup_new(struct code *code, unsigned epoch)
{
    struct lookup lookup = {.code = code_ref(code), .epoch = epoch, .fd = -1};
    lookup.frames = g_array_new(false, false, sizeof(struct lookup_frame));
    g_array_set_clear_func(lookup.frames, clear_frame);
    return g_memdup2(&lookup, sizeof lookup);
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    code_unref(lookup->code);
    g_array_unref(lookup->frames);
    file_close(lookup->fd);
    g_free(lookup->build_id);
    g_clear_error(&lookup->error);
    g_free(lookup->missing);
    g_free(lookup);
}

static void close_file(void *data)
{
    source_lines_free(((struct open_file *)data)->lines);
    g_free(data);
}

static void close_old_files(struct worker *worker)
{
    int64_t now_us = clock_now_us();
    uint64_t kept_bytes = 0, largest_bytes = 0;
    guint kept = 0;
    for (GList *link = worker->files.head, *next; link; link = next) {
        next = link->next;
        struct open_file *file = link->data;
        uint64_t bytes = source_lines_bytes(file->lines), largest = MAX(largest_bytes, bytes);
        if (now_us - file->used_us <= file->idle_limit_us && kept < OPEN_FILE_LIMIT &&
            kept_bytes + bytes - largest <= OPEN_BYTES_LIMIT) {
            kept++;
            kept_bytes += bytes;
            largest_bytes = largest;
        } else {
            close_file(file);
            g_queue_delete_link(&worker->files, link);
        }
    }
}

static int compare_status(const void *file, const void *status)
{
    const struct stat *a = &((const struct open_file *)file)->status, *b = status;
    return a->st_dev != b->st_dev || a->st_ino != b->st_ino || a->st_size != b->st_size ||
           memcmp(&a->st_mtim, &b->st_mtim, sizeof a->st_mtim) != 0;
}

static struct open_file *open_file(struct lookup *lookup, const struct stat *status)
{
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct open_file file = {*status, source_lines_open(lookup->fd, &lookup->error)};
    int64_t reading_us = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / NS_PER_US;
    file.idle_limit_us = MAX(IDLE_US, IDLE_READING_TIMES * reading_us);
    return file.lines ? g_memdup2(&file, sizeof file) : NULL;
}

static struct source_lines *lines_for(struct worker *worker, struct lookup *lookup)
{
    struct stat status;
    if (fstat(lookup->fd, &status) != 0)
        return NULL;
    GList *link = g_queue_find_custom(&worker->files, &status, compare_status);
    struct open_file *file = link ? link->data : open_file(lookup, &status);
    if (!file)
        return NULL;
    if (link)
        g_queue_delete_link(&worker->files, link);
    g_queue_push_head(&worker->files, file);
    file->used_us = clock_now_us();
    return file->lines;
}

static GArray *kernel_places(const struct kallsyms *kallsyms, uint64_t address)
{
    const char *name = kallsyms_find(kallsyms, address);
    if (!name)
        return NULL;
    struct source_place place = {g_strdup(name)};
    return g_array_append_vals(source_places_new(), &place, 1);
}

static void refresh_kallsyms(struct worker *worker, struct lookup *lookup)
{
    bool is_built_in = true;
    for (size_t i = 0; worker->kallsyms && i < lookup->frames->len; i++)
        is_built_in &= kallsyms_is_built_in(
            worker->kallsyms, g_array_index(lookup->frames, struct lookup_frame, i).address);
    if (!is_built_in && kallsyms_is_stale(worker->kallsyms))
        g_clear_pointer(&worker->kallsyms, kallsyms_free);
    if (!worker->kallsyms)
        worker->kallsyms = kallsyms_read("/proc", &lookup->error);
}

static void answer(struct worker *worker, struct lookup *lookup)
{
    int *stopping = &worker->lookups->stopping;
    if (lookup->kind == LOOKUP_DOWNLOAD) {
        lookup->fd = debuginfod_fetch(lookup->build_id, stopping, &lookup->error);
        return;
    }
    struct source_lines *lines = lookup->kind == LOOKUP_SOURCE ? lines_for(worker, lookup) : NULL;
    if (lookup->kind == LOOKUP_KERNEL)
        refresh_kallsyms(worker, lookup);
    for (size_t i = 0; i < lookup->frames->len && !g_atomic_int_get(stopping); i++) {
        struct lookup_frame *frame = &g_array_index(lookup->frames, struct lookup_frame, i);
        if (lines)
            frame->places = source_lines_at(lines, frame->address);
        else if (lookup->kind == LOOKUP_KERNEL && worker->kallsyms)
            frame->places = kernel_places(worker->kallsyms, frame->address);
    }
    lookup->missing = lines ? g_strdup(source_lines_missing(lines)) : NULL;
}

static void *work(void *data)
{
    struct worker *worker = data;
    priority_give_way();
    for (void *next; (next = g_async_queue_timeout_pop(worker->queue, IDLE_US)) != worker;) {
        if (next) {
            answer(worker, next);
            g_async_queue_push(worker->lookups->finished, next);
        }
        close_old_files(worker);
    }
    return NULL;
}

struct lookups *lookups_new(void)
{
    struct lookups *lookups = g_new0(struct lookups, 1);
    GDestroyNotify drop = (GDestroyNotify)lookup_free;
    lookups->reader = (struct worker){lookups, .queue = g_async_queue_new_full(drop)};
    lookups->downloader = (struct worker){lookups, .queue = g_async_queue_new_full(drop)};
    lookups->finished = g_async_queue_new_full(drop);
    return lookups;
}

static void stop(struct worker *worker)
{
    if (worker->thread) {
        g_async_queue_push_front(worker->queue, worker);
        g_thread_join(worker->thread);
    }
    g_async_queue_unref(worker->queue);
    g_queue_clear_full(&worker->files, close_file);
    kallsyms_free(worker->kallsyms);
}

void lookups_free(struct lookups *lookups)
{
    if (!lookups)
        return;
    g_atomic_int_set(&lookups->stopping, true);
    stop(&lookups->reader);
    stop(&lookups->downloader);
    g_async_queue_unref(lookups->finished);
    g_free(lookups);
}

void lookups_submit(struct lookups *lookups, struct lookup *lookup)
{
    struct worker *worker =
        lookup->kind == LOOKUP_DOWNLOAD ? &lookups->downloader : &lookups->reader;
    lookups->pending[lookup->kind]++;
    if (!host_is_live()) { // it waits for the host to say when it is done
        g_async_queue_push(worker->queue, lookup);
        return;
    }
    if (!worker->thread) {
        sigset_t all, before; // signals are the command's business
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        worker->thread = g_thread_try_new("names", work, worker, &lookup->error);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    g_async_queue_push(worker->thread ? worker->queue : lookups->finished, lookup);
}

size_t lookups_pending(const struct lookups *lookups, enum lookup_kind kind)
{
    return lookups->pending[kind];
}

// The kernel's names are the host's to give.
static void exchange_kernel_names(struct lookup *lookup)
{
    GError **error = &lookup->error;
    HOST_TRY(error, !*error, "read the kernel's names");
    for (size_t i = 0; i < lookup->frames->len; i++) {
        struct lookup_frame *frame = &g_array_index(lookup->frames, struct lookup_frame, i);
        GString *name = HOST_TEXT(
            frame->places
                ? g_string_new(g_array_index(frame->places, struct source_place, 0).function)
                : NULL,
            "kernel name %" PRIx64, frame->address);
        if (name && !frame->places)
            frame->places = g_array_append_vals(source_places_new(),
                                                &(struct source_place){g_strdup(name->str)}, 1);
        if (name)
            g_string_free(name, true);
    }
}

// Does the next look-up of a worker that has no thread.
static struct lookup *answer_now(struct worker *worker)
{
    struct lookup *lookup = g_async_queue_try_pop(worker->queue);
    struct host *host = host_use(NULL);
    if (lookup && lookup->kind != LOOKUP_KERNEL)
        answer(worker, lookup);
    host_use(host);
    return lookup;
}

struct lookup *lookups_collect(struct lookups *lookups, int64_t deadline_us)
{
    size_t *pending = lookups->pending;
    if (pending[LOOKUP_KERNEL] + pending[LOOKUP_SOURCE] + pending[LOOKUP_DOWNLOAD] == 0)
        return NULL;
    int64_t wait_us = deadline_us - clock_now_us();
    struct lookup *lookup = NULL;
    HOST_DO(lookup = g_async_queue_timeout_pop(lookups->finished, MAX(wait_us, 0)));
    int64_t kind =
        HOST_NUMBER(lookup ? (int)lookup->kind : NONE, LOOKUP_SOURCE, "finished look-up");
    if (!host_is_live() && kind != NONE)
        lookup = answer_now(kind == LOOKUP_DOWNLOAD ? &lookups->downloader : &lookups->reader);
    if (lookup && lookup->kind == LOOKUP_KERNEL)
        exchange_kernel_names(lookup);
    if (lookup)
        pending[lookup->kind]--;
    return lookup;
}
