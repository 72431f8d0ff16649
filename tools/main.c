// Picks the subcommand, and is the one place that prints its error.
#include "tools/command.h"
#include "tools/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &record_command,  &watch_command,  &analyze_command,
#ifdef HAVE_CAIRO
    &plot_command,
#endif
#ifdef HAVE_D3
    &report_command,
#endif
    &compare_command, &import_command, &export_command,  &doctor_command,
};

static void print_help(FILE *out)
{
    fputs("Usage: stallscope COMMAND [OPTION...]\n\n"
          "Finds the stalls that a CPU profile and a GC log do not show.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  sudo stallscope record -p 4121 --duration 30s\n"
          "  stallscope analyze\n\n"
          "'stallscope COMMAND --help' lists a command's options; --version prints the version.\n",
          out);
}

static int dispatch(int argc, char **argv, GError **error)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (g_str_equal(word, "--version") || g_str_equal(word, "-V")) {
        puts(PACKAGE_STRING);
        return 0;
    }
    if (g_str_equal(word, "--help") || g_str_equal(word, "-h") || g_str_equal(word, "help")) {
        if (argc == 2) {
            print_help(stdout);
            return 0;
        }
        word = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(word, commands[i]->name))
            return commands[i]->run(argc - 1, argv + 1, error);
#ifndef HAVE_CAIRO
    if (g_str_equal(word, "plot")) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                    "this build has no cairo and cannot plot; copy the recording to a machine "
                    "with a full build");
        return 1;
    }
#endif
#ifndef HAVE_D3
    if (g_str_equal(word, "report")) {
        g_set_error(
            error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
            "this build has no D3 and cannot write a report; install libjs-d3 and build again");
        return 1;
    }
#endif
    g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                "no command '%s'; 'stallscope --help' lists them", word);
    return EXIT_USAGE;
}

// A standard stream that is closed would pass to the next thing that we open, and messages with it.
// What takes its place can be neither read nor written, and a launched command finds it closed.
static void hold_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    // Only the character set, for GLib's --help. Numbers are read and written alike everywhere.
    setlocale(LC_CTYPE, "C.UTF-8");
    hold_closed_streams();
    interrupt_init();

    g_autoptr(GError) error = NULL;
    int status = dispatch(argc, argv, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        g_set_error(&error, STALL_ERROR, STALL_ERROR_FAILED, "cannot write the result: %s",
                    g_strerror(errno));
    if (!error)
        return status;
    command_say("%s", error->message);
    if (status > 1)
        return status;
    return g_error_matches(error, STALL_ERROR, STALL_ERROR_USAGE) ? EXIT_USAGE : 1;
}
