#include "tools/record_metrics.h"

#include "profiler/host/clock.h"
#include "tools/notes.h"
#include "tools/output.h"

#define STALE_NS (60 * NS_PER_S) // a pipe may be read only at each scrape
#define FINISH_PATIENCE_NS NS_PER_S

struct metrics_file {
    char *path;
    struct writer *writer;
    struct background *background;
    char *waiting;
    int64_t begun_ns;

    // The thread's own while it is busy.
    char *text;
    GError *failure;
};

struct metrics_file *metrics_file_new(const char *path, struct writer *writer, GError **error)
{
    struct background *background =
        output_check(path, error) ? background_new("metrics", error) : NULL;
    if (!background) {
        g_prefix_error(error, "--metrics: ");
        return NULL;
    }
    struct metrics_file *file = g_new(struct metrics_file, 1);
    *file = (struct metrics_file){g_strdup(path), writer, background};
    return file;
}

void metrics_file_free(struct metrics_file *file)
{
    if (!file || background_is_busy(file->background))
        return;
    background_free(file->background);
    g_clear_error(&file->failure);
    g_free(file->waiting);
    g_free(file->path);
    g_free(file);
}

static void write_text(void *data)
{
    struct metrics_file *file = data;
    g_autofree char *text = g_steal_pointer(&file->text);
    output_replace(file->path, text, &file->failure);
}

static void warn_blocked(struct metrics_file *file)
{
    writer_add_note(file->writer, &note_metrics_blocked, 0, NONE, file->path);
}

// The thread is idle.
static void begin_next(struct metrics_file *file)
{
    if (file->failure)
        writer_add_note(file->writer, &note_metrics_failed, 0, NONE, file->path,
                        NOTE_TEXT("reason", file->failure->message));
    g_clear_error(&file->failure);
    if (!file->waiting)
        return;
    file->text = g_steal_pointer(&file->waiting);
    file->begun_ns = clock_now_ns();
    background_push(file->background, write_text, file);
}

void metrics_file_replace(struct metrics_file *file, char *text)
{
    g_free(file->waiting);
    file->waiting = text;
    if (!background_is_busy(file->background))
        begin_next(file);
    else if (clock_now_ns() - file->begun_ns > STALE_NS)
        warn_blocked(file);
}

void metrics_file_finish(struct metrics_file *file, struct target *target)
{
    for (bool more = true; more;) {
        if (!target_await(target, file->background, FINISH_PATIENCE_NS, INT64_MAX)) {
            warn_blocked(file);
            return;
        }
        more = file->waiting;
        begin_next(file);
    }
}
