#include "tools/record_status.h"

#include "tools/command.h"
#include "tools/output.h"
#include "tools/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define GRACE_NS NS_PER_S

static void write_and_free(void *text)
{
    output_write(STDERR_FILENO, text);
    g_free(text);
}

static void hide_line(struct status *status)
{
    if (status->line_is_shown)
        background_push(status->speaker, write_and_free, g_strdup("\033[K"));
    status->line_is_shown = false;
}

void status_say(struct status *status, const char *message)
{
    hide_line(status);
    background_push(status->speaker, write_and_free, command_message(message));
}

void status_announce(struct status *status, const char *message)
{
    if (status->started)
        status_say(status, message);
    else
        g_ptr_array_add(status->waiting, g_strdup(message));
}

void status_on_note(const struct note *note, void *status)
{
    g_autofree char *message =
        g_strconcat(note->kind == NOTE_WARNING ? "warning: " : "", note->text, NULL);
    status_announce(status, message);
}

bool status_init(struct status *status, struct target *target, GError **error)
{
    *status = (struct status){target, background_new("stderr", error),
                              .waiting = g_ptr_array_new_with_free_func(g_free)};
    return status->speaker;
}

void status_clear(struct status *status)
{
    hide_line(status);
    if (status->speaker)
        target_await(status->target, status->speaker, INT64_MAX, GRACE_NS);
    background_free(status->speaker);
    g_ptr_array_unref(status->waiting);
}

void status_start(struct status *status)
{
    status->started = true;
    for (guint i = 0; i < status->waiting->len; i++)
        status_say(status, status->waiting->pdata[i]);
    g_ptr_array_set_size(status->waiting, 0);
}

static char *describe(struct writer *writer, struct profiler_status profiler)
{
    const struct header *header = writer_header(writer);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.1f s, %" G_GINT64_FORMAT " samples",
                    (double)(header->end_ns - header->start_ns) / NS_PER_S, profiler.clock_samples);
    int64_t pauses = writer_row_count(writer, TABLE_PAUSE);
    if (pauses > 0)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " pauses", pauses);
    if (profiler.lost > 0)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " records lost", profiler.lost);
    return g_string_free(text, false);
}

void status_show(struct status *status, struct writer *writer, struct profiler_status profiler)
{
    if (!status->started || background_is_busy(status->speaker) || !progress_can_show())
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    g_autofree char *figures = describe(writer, profiler);
    g_autofree char *line =
        g_strdup_printf("recording: %s, %u threads; Ctrl-C stops", figures, profiler.threads);
    // The cursor goes back to the margin, so that the target's own output writes over the line.
    background_push(status->speaker, write_and_free,
                    g_strdup_printf("\033[K%.*s\r", size.ws_col ? size.ws_col - 1 : 79, line));
    status->line_is_shown = true;
}

void status_close(struct status *status, struct writer *writer, struct profiler_status profiler)
{
    const char *path = writer_path(writer);
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "./_-+,:@";
    g_autofree char *figures = describe(writer, profiler);
    g_autofree char *word = path[strspn(path, plain)] ? g_shell_quote(path) : g_strdup(path);
    g_autofree char *message =
        g_strdup_printf("wrote %s (%s). Next: stallscope analyze %s", path, figures, word);
    status_say(status, message);
}
