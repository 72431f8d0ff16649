#include "tools/record.h"

#include "profiler/host/clock.h"
#include "profiler/host/priority.h"
#include "profiler/profiler.h"
#include "profiler/replay.h"
#include "schema/temporary.h"
#include "tools/record_monitor.h"
#include "tools/record_saver.h"
#include "tools/record_status.h"
#include "tools/record_target.h"

#include <malloc.h>
#include <poll.h>

#define COMMIT_PERIOD_NS (250 * NS_PER_MS)
#define TRIM_COMMITS 20

// As with env, since the other statuses belong to a launched command.
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct run {
    const struct record_options *options;
    struct target *target;
    struct status *status;
    struct writer *writer;
    struct profiler *profiler;
    struct monitor *monitor;           // may be NULL
    struct metrics_file *metrics_file; // likewise
    struct log *log;                   // likewise
    struct saver *saver;
    unsigned commits;
    struct capture_writer *capture; // may be NULL
};

static void run_clear(struct run *run)
{
    if (run->saver && saver_is_busy(run->saver)) {
        // Its thread may yet wake, and use any of this before we exit.
        G_GNUC_UNUSED static volatile struct run abandoned;
        abandoned = *run;
        return;
    }
    saver_free(run->saver);
    monitor_free(run->monitor);
    metrics_file_free(run->metrics_file);
    log_free(run->log);
    profiler_free(run->profiler);
    capture_writer_free(run->capture);
    writer_free(run->writer);
}
typedef struct run Run;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

// Whatever can be found wrong before the command runs, is.
static bool start(struct run *run, GError **error)
{
    const struct record_options *options = run->options;
    run->writer = options->output ? writer_create(options->output, "record", options->force, error)
                                  : writer_create_in_memory("record", error);
    if (!run->writer ||
        (options->lines && !(run->log = log_new(options->lines, run->status, error))))
        return false;
    writer_on_note(run->writer, status_on_note, run->status);
    if ((options->metrics &&
         !(run->metrics_file = metrics_file_new(options->metrics, run->writer, error))) ||
        !(run->saver = saver_new(options, run->writer, error)) ||
        (options->capture &&
         !(run->capture = replay_capture(options->capture, &options->profiler, NULL, error))))
        return false;
    const struct profiler_inputs inputs = {.host = run->capture ? capture_writer_host(run->capture)
                                                                : NULL,
                                           .inheritance = &run->target->inheritance};
    if (!options->profiler.command) // a command would inherit it
        priority_give_way();
    if (!(run->profiler = profiler_start(&options->profiler, run->writer, &inputs, error)))
        return false;
    priority_give_way();
    target_follow(run->target, profiler_command_pid(run->profiler));
    run->monitor = monitor_new(options, run->writer, run->profiler, run->metrics_file, run->log);
    if (run->log)
        status_announce(run->status, "watching for spikes; Ctrl-C stops");
    saver_begin(run->saver, run->monitor);
    return true;
}

static bool record_until_stopped(struct run *run, GError **error)
{
    int64_t duration_ns = run->options->duration_ns, commit_ns = clock_now_ns() + COMMIT_PERIOD_NS;
    int64_t end_ns = duration_ns ? clock_now_ns() + duration_ns : INT64_MAX;
    for (int64_t now_ns; (now_ns = clock_now_ns()) < end_ns && saver_has_room(run->saver);) {
        if (now_ns >= commit_ns) {
            commit_ns = now_ns + COMMIT_PERIOD_NS;
            profiler_flush(run->profiler);
            if (!run->log)
                status_show(run->status, run->writer, profiler_status(run->profiler));
            else if (!log_tend(run->log))
                break;
            saver_begin(run->saver, run->monitor);
            // Reading BTF, symbols and DWARF leaves holes in the heap, which libc would keep.
            if (run->commits++ % TRIM_COMMITS == 2)
                malloc_trim(0);
            if (run->capture && !capture_writer_flush(run->capture, error))
                return false;
        }
        struct pollfd ready[] = {{run->target->signal_fd, POLLIN},
                                 {saver_fd(run->saver), POLLIN},
                                 {profiler_fd(run->profiler), POLLIN}};
        poll(ready, G_N_ELEMENTS(ready), (int)((MIN(end_ns, commit_ns) - now_ns) / NS_PER_MS) + 1);
        if (ready[0].revents && target_handle_signals(run->target))
            break;
        if (ready[1].revents && !saver_collect(run->saver, error))
            return false;
        if (saver_has_published(run->saver))
            status_start(run->status);
        profiler_tick(run->profiler);
        if (profiler_status(run->profiler).has_ended &&
            (!run->target->pid || target_has_exited(run->target)))
            break;
    }
    return true;
}

static bool finish(struct run *run, GError **error)
{
    profiler_stop(run->profiler);
    // The last update puts summaries and notes, which need a commit of their own.
    if (run->monitor && !saver_finish(run->saver, run->monitor, run->target, error))
        return false;
    if (run->metrics_file)
        metrics_file_finish(run->metrics_file, run->target);
    writer_header(run->writer)->complete = true;
    return saver_finish(run->saver, NULL, run->target, error) &&
           (!run->capture || capture_writer_flush(run->capture, error));
}

static bool record(const struct record_options *options, struct target *target,
                   struct status *status, GError **error)
{
    g_auto(Run) run = {options, target, .status = status};
    if (!start(&run, error))
        return false;
    if (!record_until_stopped(&run, error) || !finish(&run, error)) {
        if (options->output && saver_has_published(run.saver))
            stall_suffix_error(error, (*error)->code == STALL_ERROR_DAMAGED
                                          ? ". Recording has stopped, and the target runs on"
                                          : ". Recording has stopped; the file is whole up to its "
                                            "last commit, and the target runs on");
        return false;
    }
    status_start(status);
    if (!profiler_check_found(run.profiler, error))
        return false;
    if (options->output)
        status_close(status, run.writer, profiler_status(run.profiler));
    return !run.log || log_finish(run.log, error);
}

static bool replay(const struct record_options *options, GError **error)
{
    g_autoptr(Writer) writer = writer_create(options->output, "record", options->force, error);
    return writer && replay_run(options->replay, writer, error);
}

static int failure_status(const GError *error)
{
    if (g_error_matches(error, STALL_ERROR, STALL_ERROR_NO_COMMAND))
        return EXIT_NOT_FOUND;
    return g_error_matches(error, STALL_ERROR, STALL_ERROR_BAD_COMMAND) ? EXIT_CANNOT_RUN
                                                                        : EXIT_OWN_FAILURE;
}

int record_run(const struct record_options *options, GError **error)
{
    g_auto(Target) target = {0};
    target_init(&target);
    g_auto(Status) status = {0};
    if (!status_init(&status, &target, error))
        return options->profiler.command ? EXIT_OWN_FAILURE : 1;

    // A command may run for days yet, so a failure is told now.
    g_autoptr(GError) failure = NULL;
    if (!record(options, &target, &status, &failure))
        status_say(&status, failure->message);
    temporary_remove_all(); // of what was abandoned
    int command_status = target.pid ? target_wait(&target) : 0;
    if (!failure)
        return command_status;
    if (g_error_matches(failure, STALL_ERROR, STALL_ERROR_USAGE))
        return EXIT_USAGE;
    return options->profiler.command ? failure_status(failure) : 1;
}

static int run_record(int argc, char **argv, GError **error)
{
    g_auto(RecordOptions) options = {0};
    if (!record_options_parse(&options, &record_command, argc, argv, error))
        return EXIT_USAGE;
    if (options.replay)
        return replay(&options, error) ? 0 : 1;
    return record_run(&options, error);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample live processes into a recording",
    .arguments = "(-p PID,... | --name PATTERN | --cgroup PATH | --unit NAME | -- COMMAND...)",
    .examples = "  sudo stallscope record -p 4121 --duration 30s\n"
                "  sudo stallscope record -o run.db -- ./server --port 8080\n"
                "  sudo stallscope record --unit nginx --keep 60s --trigger 'pause>50ms'\n"
                "  sudo stallscope record --pause stop_the_world -- ./native-service",
    .run = run_record,
};
