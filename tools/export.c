// stallscope export: a recording in the formats of other tools.
#include "tools/command.h"
#include "tools/export/csv.h"
#include "tools/export/folded.h"
#include "tools/export/pprof.h"
#include "tools/export/trace.h"
#include "tools/input.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/sections.h"

#include <unistd.h>

// At about 100 bytes each. Viewers hold all of a trace in a browser's memory.
#define MANY_EVENTS 2000000

enum format { FORMAT_FOLDED, FORMAT_PPROF, FORMAT_TRACE, FORMAT_CSV };
static const char *const format_names[] = {"folded", "pprof", "trace", "csv", NULL};

struct choice {
    int format; // enum format
    int part;   // enum csv_part for FORMAT_CSV, else enum weights_kind
};

static bool print_stacks(FILE *out, struct analysis *analysis, struct choice choice, GError **error)
{
    g_autoptr(Weights) weights = weights_new(analysis, choice.part, error);
    if (!weights)
        return false;
    if (weights->shares->len == 0)
        command_say("no such time was seen, so the export has no stacks");
    if (choice.format == FORMAT_FOLDED)
        folded_print(out, analysis->recording, weights);
    else
        pprof_print(out, analysis, weights);
    return true;
}

static bool print_trace(FILE *out, struct analysis *analysis, GError **error)
{
    if (span_length(analysis->recording->range) == 0)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "it has no times; for its stacks, use --as folded or --as pprof");
    size_t count = trace_print(out, analysis);
    if (count > MANY_EVENTS)
        command_say("the trace has %zu events; if a viewer cannot open it, export a part with "
                    "--from and --to",
                    count);
    return true;
}

static bool print_export(FILE *out, struct analysis *analysis, struct choice choice, GError **error)
{
    switch (choice.format) {
    case FORMAT_TRACE:
        return print_trace(out, analysis, error);
    case FORMAT_CSV:
        return csv_print(out, analysis, choice.part, error);
    default:
        return print_stacks(out, analysis, choice, error);
    }
}

static bool read_choice(const char *format, const char *part, struct choice *choice, GError **error)
{
    if (!command_choice("--as", format, format_names, &choice->format, error))
        return false;
    if (part && choice->format == FORMAT_TRACE)
        return stall_fail(error, STALL_ERROR_USAGE, "--of is for --as folded, pprof and csv");
    bool is_csv = choice->format == FORMAT_CSV;
    choice->part = is_csv ? (int)CSV_BOTH : (int)WEIGHTS_CPU;
    return !part || command_choice("--of", part, is_csv ? csv_part_names : weights_kind_names,
                                   &choice->part, error);
}

static bool export_file(const char *file, const struct input_options *range, struct choice choice,
                        const char *path, GError **error)
{
    bool to_terminal = g_str_equal(path, "-") && isatty(STDOUT_FILENO);
    if (choice.format == FORMAT_PPROF && to_terminal)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "pprof's format is not text; write it to a file, as in -o cpu.pb.gz");
    if (!output_check(path, error) || !output_spares(path, file, error))
        return false;
    // Where the export itself goes to the terminal, that shows progress enough.
    G_GNUC_UNUSED g_autoptr(Progress) progress = to_terminal ? NULL : progress_start("exporting");
    g_autoptr(Input) input = input_open_to_share(file, range, error);
    if (!input)
        return false;
    struct service *service = input_analyze(input, (struct analysis_options){.top = 0});
    g_autoptr(Output) output = output_open(path, error);
    if (!output)
        return false;
    if (!print_export(output->stream, service->subject, choice, error)) {
        g_prefix_error(error, "cannot export %s: ", file);
        return false;
    }
    return output_commit(output, error);
}

static int export_run(int argc, char **argv, GError **error)
{
    g_autofree char *path = NULL, *format = NULL, *part = NULL;
    g_auto(InputOptions) range = {0};
    const GOptionEntry entries[] = {
        {"as", 0, 0, G_OPTION_ARG_FILENAME, &format, "folded, pprof, trace or csv", "FORMAT"},
        {"of", 0, 0, G_OPTION_ARG_FILENAME, &part,
         "Stacks: cpu (the default), asleep or pauses. CSV: only curves or pauses", "WHAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here instead of to stdout", "OUT"},
        COMMAND_LINE_OPTION_ENTRY(range),
        INPUT_OPTION_ENTRIES(range),
        {0},
    };
    if (!command_parse(&export_command, entries, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc != 2 || !format) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                    "give one recording and a format: stallscope export FILE --as "
                    "folded|pprof|trace|csv");
        return EXIT_USAGE;
    }
    struct choice choice;
    if (!read_choice(format, part, &choice, error))
        return EXIT_USAGE;
    return export_file(argv[1], &range, choice, path ? path : "-", error) ? 0 : 1;
}

const struct command export_command = {
    .name = "export",
    .summary = "Write folded stacks, a pprof profile, a trace for Perfetto, or CSV",
    .arguments = "FILE --as folded|pprof|trace|csv",
    .examples = "  stallscope export api.db --as folded --of pauses | flamegraph.pl > pauses.svg\n"
                "  stallscope export api.db --as pprof -o cpu.pb.gz\n"
                "  stallscope export api.db --as trace --from 12s --to 13s -o trace.json\n"
                "  stallscope export api.db --as csv --of pauses -o pauses.csv\n",
    .run = export_run,
};
