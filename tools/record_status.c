#include "tools/record_status.h"

#include "tools/command.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void on_note(const struct note *note, void *data)
{
    struct status *status = data;
    if (!status->started) {
        const char *label = note->kind == NOTE_WARNING ? "warning: " : "";
        g_ptr_array_add(status->waiting, g_strconcat(label, note->text, NULL));
        return;
    }
    status_hide(status);
    command_say_note(note, NULL);
}

void status_init(struct status *status, struct writer *writer)
{
    *status = (struct status){.writer = writer, .waiting = g_ptr_array_new_with_free_func(g_free)};
    writer_on_note(writer, on_note, status);
}

void status_clear(struct status *status)
{
    status_hide(status);
    writer_on_note(status->writer, NULL, NULL);
    g_ptr_array_unref(status->waiting);
}

void status_start(struct status *status)
{
    status->started = true;
    for (guint i = 0; i < status->waiting->len; i++)
        command_say("%s", (const char *)status->waiting->pdata[i]);
}

static char *describe(const struct status *status, struct profiler_status profiler)
{
    const struct header *header = writer_header(status->writer);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.1f s, %" G_GINT64_FORMAT " samples",
                    (double)(header->end_ns - header->start_ns) / NS_PER_S, profiler.clock_samples);
    int64_t pauses = writer_row_count(status->writer, TABLE_PAUSE);
    if (pauses > 0)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " pauses", pauses);
    if (profiler.lost > 0)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " records lost", profiler.lost);
    return g_string_free(text, false);
}

void status_show(struct status *status, struct profiler_status profiler)
{
    if (!isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

    g_autofree char *figures = describe(status, profiler);
    g_autofree char *line =
        g_strdup_printf("recording: %s, %u threads; Ctrl-C stops", figures, profiler.threads);
    // The cursor goes back to the margin, so that the target's own output writes over the line.
    fprintf(stderr, "\033[K%.*s\r", size.ws_col ? size.ws_col - 1 : 79, line);
    status->line_is_shown = true;
}

void status_hide(struct status *status)
{
    if (status->line_is_shown)
        fputs("\033[K", stderr);
    status->line_is_shown = false;
}

void status_close(struct status *status, struct profiler_status profiler, const char *path)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "./_-+,:@";
    g_autofree char *figures = describe(status, profiler);
    g_autofree char *word = path[strspn(path, plain)] ? g_shell_quote(path) : g_strdup(path);
    status_hide(status);
    command_say("wrote %s (%s). Next: stallscope analyze %s", path, figures, word);
}
