// stallscope doctor: what a recording made here would have, and how to get the rest.
#include "profiler/checks/checks.h"
#include "tools/command.h"
#include "tools/render/text.h"
#include "tools/render/values.h"

#include <inttypes.h>
#include <unistd.h>

static json_t *checks_json(const GArray *checks)
{
    if (!checks)
        return json_null();
    json_t *list = json_array();
    for (guint i = 0; i < checks->len; i++) {
        const struct check *check = &g_array_index(checks, struct check, i);
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:o}", "name", check->name,
                                              "outcome", check_outcome_names[check->outcome],
                                              "summary", value_text(check->summary), "remedy",
                                              value_text(check->remedy)));
    }
    return list;
}

static enum check_outcome worst_of(const GArray *checks)
{
    enum check_outcome worst = CHECK_WORKS;
    for (guint i = 0; checks && i < checks->len; i++)
        worst = MAX(worst, g_array_index(checks, struct check, i).outcome);
    return worst;
}

static void print_checks(struct text *text, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *check = json_array_get(list, i);
        const char *remedy = member_text(check, "remedy");
        g_autofree char *lead = g_strdup_printf("  %-8s %-14s", member_text(check, "outcome"),
                                                member_text(check, "name"));
        text_paragraph(text, remedy ? STYLE_ALERT : STYLE_PLAIN, lead, "%s",
                       member_text(check, "summary"));
        g_autofree char *indent = g_strdup_printf("%*s", (int)strlen(lead), "remedy: ");
        if (remedy)
            text_paragraph(text, STYLE_PLAIN, indent, "%s", remedy);
    }
}

static void print_text(const json_t *result)
{
    static const char *const verdicts[] = {
        [CHECK_WORKS] = "stallscope can record everything here.",
        [CHECK_LIMITED] = "stallscope can record here, with the limits below.",
        [CHECK_BLOCKED] = "stallscope cannot record until what is blocked below is put right.",
    };
    struct text text = text_for(stdout);
    text_paragraph(&text, STYLE_STRONG, "", "%s",
                   verdicts[names_find(check_outcome_names, member_text(result, "outcome"))]);
    text_heading(&text, "This machine, as user %" PRId64, member_integer(result, "uid"));
    print_checks(&text, json_object_get(result, "machine"));
    if (member_integer(result, "pid") == NONE)
        return;
    text_heading(&text, "Process %" PRId64, member_integer(result, "pid"));
    print_checks(&text, json_object_get(result, "process"));
}

static int run(int argc, char **argv, GError **error)
{
    g_autofree char *pid_text = NULL;
    g_autofree char *format_text = NULL;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid_text, "Examine this process too", "PID"},
        FORMAT_OPTION_ENTRY(format_text),
        {0},
    };
    int64_t pid = NONE;
    bool as_json;
    if (!command_parse(&doctor_command, entries, &argc, &argv, error) ||
        (pid_text && !command_number("-p", pid_text, 1, INT_MAX, &pid, error)) ||
        !command_format(format_text, &as_json, error))
        return EXIT_USAGE;
    if (argc > 1) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                    "doctor takes no argument such as '%s'; name a process with -p PID", argv[1]);
        return EXIT_USAGE;
    }

    g_autoptr(GArray) process = pid_text ? checks_of_process((pid_t)pid, error) : NULL;
    if (pid_text && !process)
        return 1;
    g_autoptr(GArray) machine = checks_of_machine();
    enum check_outcome worst = MAX(worst_of(machine), worst_of(process));
    g_autoptr(json_t) result =
        json_pack("{s:s, s:o, s:o, s:o, s:o}", "outcome", check_outcome_names[worst], "uid",
                  value_integer(geteuid()), "pid", value_integer(pid), "machine",
                  checks_json(machine), "process", checks_json(process));
    if (as_json)
        value_print(result);
    else
        print_text(result);
    return 0;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what can be recorded here, and how to get the rest",
    .arguments = "",
    .examples = "  stallscope doctor\n"
                "  sudo stallscope doctor -p 4121\n",
    .run = run,
};
