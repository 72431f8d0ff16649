// stallscope record: the loop around the profiler.
#include "profiler/events/clock.h"
#include "profiler/profiler.h"
#include "tools/output.h"
#include "tools/record_monitor.h"
#include "tools/record_options.h"
#include "tools/record_status.h"
#include "tools/record_target.h"

#include <poll.h>

#define COMMIT_PERIOD_NS (250 * NS_PER_MS)

// As with env, since the other statuses belong to a launched command.
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct run {
    const struct record_options *options;
    struct target *target;
    struct writer *writer;
    struct status *status;
    struct profiler *profiler;
    struct monitor *monitor; // may be NULL
};

static bool commit(struct run *run, GError **error)
{
    profiler_flush(run->profiler);
    status_show(run->status, profiler_status(run->profiler));
    g_autoptr(GError) cause = NULL;
    // While a reader holds the file, the rows wait for the next commit.
    bool done = writer_commit(run->writer, &cause) &&
                (!run->monitor || monitor_update(run->monitor, false, &cause));
    if (done || cause->code == STALL_ERROR_BUSY)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool record_until_stopped(struct run *run, GError **error)
{
    int64_t duration_ns = run->options->duration_ns, commit_ns = clock_now_ns() + COMMIT_PERIOD_NS;
    int64_t end_ns = duration_ns ? clock_now_ns() + duration_ns : INT64_MAX;
    for (int64_t now_ns; (now_ns = clock_now_ns()) < end_ns;) {
        if (now_ns >= commit_ns) {
            commit_ns = now_ns + COMMIT_PERIOD_NS;
            if (!commit(run, error))
                return false;
        }
        struct pollfd ready[] = {{run->target->signal_fd, POLLIN},
                                 {profiler_fd(run->profiler), POLLIN}};
        poll(ready, G_N_ELEMENTS(ready), (int)((MIN(end_ns, commit_ns) - now_ns) / NS_PER_MS) + 1);
        if (ready[0].revents && target_handle_signals(run->target))
            break;
        profiler_tick(run->profiler);
        if (profiler_status(run->profiler).root_has_ended && target_has_exited(run->target))
            break;
    }
    return true;
}

// Finds out now, and not once the command runs, whether the file can be written.
static bool check_metrics(const char *path, GError **error)
{
    g_autoptr(Output) trial = path ? output_open(path, error) : NULL;
    return !path || trial;
}

static bool record(const struct record_options *options, struct target *target, GError **error)
{
    g_autoptr(Writer) writer = writer_create(options->output, "record", options->force, error);
    if (!writer || !check_metrics(options->metrics, error))
        return false;
    g_auto(Status) status = {0};
    status_init(&status, writer);
    g_autoptr(Profiler) profiler =
        profiler_start(&options->profiler, writer, &target->inheritance, error);
    if (!profiler)
        return false;
    target_follow(target, profiler_pid(profiler), options->profiler.command != NULL);
    if (!writer_publish(writer, error))
        return false;
    status_start(&status);

    g_autoptr(Monitor) monitor = monitor_new(options, writer, profiler);
    struct run run = {options, target, writer, &status, profiler, monitor};
    if (!record_until_stopped(&run, error)) {
        g_autofree char *cause = g_steal_pointer(&(*error)->message);
        (*error)->message = g_strconcat(cause,
                                        ". Recording has stopped; the file is whole up to "
                                        "its last commit, and the target runs on",
                                        NULL);
        return false;
    }
    profiler_stop(profiler);
    writer_header(writer)->complete = true;
    if (!writer_finish(writer, error) ||
        (monitor && !(monitor_update(monitor, true, error) && writer_finish(writer, error))))
        return false;
    status_close(&status, profiler_status(profiler), options->output);
    return true;
}

static int failure_status(const GError *error)
{
    if (g_error_matches(error, STALL_ERROR, STALL_ERROR_NO_COMMAND))
        return EXIT_NOT_FOUND;
    return g_error_matches(error, STALL_ERROR, STALL_ERROR_BAD_COMMAND) ? EXIT_CANNOT_RUN
                                                                        : EXIT_OWN_FAILURE;
}

static int run_record(int argc, char **argv, GError **error)
{
    g_auto(RecordOptions) options = {0};
    if (!record_options_parse(&options, &record_command, argc, argv, error))
        return EXIT_USAGE;

    g_auto(Target) target = {0};
    target_init(&target);
    bool recorded = record(&options, &target, error);
    if (!options.profiler.command)
        return recorded ? 0 : 1;
    if (!target.launched)
        return (*error)->code == STALL_ERROR_USAGE ? EXIT_USAGE : failure_status(*error);

    // The command may run for days yet, so a failure is told now.
    if (!recorded)
        command_say("%s", (*error)->message);
    g_clear_error(error);
    int status = target_wait(&target);
    return recorded ? status : EXIT_OWN_FAILURE;
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a live process into a recording",
    .arguments = "(-p PID | -- COMMAND...)",
    .examples = "  sudo stallscope record -p 4121 --duration 30s\n"
                "  sudo stallscope record -o run.db -- ./server --port 8080\n"
                "  sudo stallscope record -p 4121 --keep 60s --trigger 'pause>50ms'\n"
                "  sudo stallscope record --pause stop_the_world -- ./native-service",
    .run = run_record,
};
