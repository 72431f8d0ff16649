// stallscope watch: a line for each spike as it happens.
#include "tools/record.h"

static int run_watch(int argc, char **argv, GError **error)
{
    g_auto(RecordOptions) options = {0};
    return watch_options_parse(&options, &watch_command, argc, argv, error)
               ? record_run(&options, error)
               : EXIT_USAGE;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Print a line for each latency spike as it happens, with its cause",
    .arguments = "(-p PID,... | --name PATTERN | --cgroup PATH | --unit NAME | -- COMMAND...)",
    .examples = "  sudo stallscope watch --name redis-server\n"
                "  sudo stallscope watch --unit api --format json -o api-spikes.jsonl\n"
                "  sudo stallscope watch -p 4121 -o api.db\n",
    .run = run_watch,
};
