#include "profiler/runtimes/settings.h"

#include "profiler/host/files.h"
#include "profiler/host/remote.h"
#include "profiler/notes.h"

#include <unistd.h>

static bool mentions(char **words, char **parts)
{
    for (char **word = words; word && *word; word++)
        for (char **part = parts; part && *part; part++)
            if (strstr(*word, *part))
                return true;
    return false;
}

static bool has_word(char **command, const char *const *patterns)
{
    g_autofree char *line = g_strjoinv(" ", command);
    g_auto(GStrv) words = g_strsplit_set(line, " \t\n;&|()'\"=/", -1);
    for (char **word = words; *word; word++)
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (g_pattern_match_simple(*pattern, *word))
                return true;
    return false;
}

// A runtime may take it badly if it cannot write a file that we made it write.
static bool can_write_temp_files(const struct directive *directive)
{
    for (char **path = directive->temp_files; path && *path; path++) {
        g_autofree char *folder = g_path_get_dirname(*path);
        if (!host_allows(folder, W_OK))
            return false;
    }
    return true;
}

bool settings_add(const struct directive *directive, char **command, char ***environment,
                  struct writer *writer)
{
    const char *variable = directive->append ? directive->append : directive->set;
    const char *old = g_environ_getenv(*environment, variable);
    if ((directive->set && old) || mentions(command, directive->unless) ||
        mentions(*environment, directive->unless) || !can_write_temp_files(directive))
        return false;
    g_autofree char *value =
        old && *old ? g_strconcat(old, " ", directive->text, NULL) : g_strdup(directive->text);
    *environment = g_environ_setenv(*environment, variable, value, true);
    writer_add_note(writer, &note_environment_added, 0, NONE, variable,
                    NOTE_TEXT("value", directive->text));
    return true;
}

bool settings_keep_temp_files(const struct directive *directive, pid_t pid, char **command)
{
    g_auto(GStrv) own = directive->keep_for ? remote_words(pid, "cmdline") : NULL;
    return directive->keep_for &&
           has_word(own ? own : command, (const char *const *)directive->keep_for);
}

void settings_note(const struct probe_plan *plan, const struct process *process,
                   struct writer *writer)
{
    if (!plan_find(plan, DIRECTIVE_NOTE))
        return;
    g_auto(GStrv) command = remote_words(process->pid, "cmdline");
    g_auto(GStrv) environment = remote_words(process->pid, "environ");
    for (guint i = 0; command && i < plan->in_force->len; i++) {
        const struct directive *directive = plan->in_force->pdata[i];
        if (directive->kind == DIRECTIVE_NOTE && !mentions(command, directive->unless) &&
            !mentions(environment, directive->unless))
            writer_add_note(writer, &note_runtime_note, process->id, NONE, directive->title,
                            NOTE_TEXT("text", directive->text));
    }
}

int64_t settings_number(pid_t pid, const char *variable)
{
    g_auto(GStrv) environment = remote_words(pid, "environ");
    const char *text = environment ? g_environ_getenv(environment, variable) : NULL;
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}
