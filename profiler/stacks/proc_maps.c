#include "profiler/stacks/proc_maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
static bool parse_line(char *line, struct mapping *mapping, bool *is_executable)
{
    char *at;
    *mapping = (struct mapping){.start = strtoull(line, &at, 16)};
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof " rwxp")
        return false;
    *is_executable = at[3] == 'x';
    mapping->file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
    unsigned major = strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    mapping->device = makedev(major, strtoul(at + 1, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    mapping->path = *at ? at : "//anon";
    return true;
}

static bool read_task(pid_t task, bool only_executable,
                      void (*visit)(const struct mapping *, void *), void *data)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", task);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    g_autofree char *line = NULL;
    bool any = false, is_executable;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0; any = true) {
        struct mapping mapping;
        if (parse_line(line, &mapping, &is_executable) && (is_executable || !only_executable))
            visit(&mapping, data);
    }
    fclose(file);
    return any;
}

pid_t proc_maps_read(pid_t pid, bool only_executable, void (*visit)(const struct mapping *, void *),
                     void *data)
{
    if (read_task(pid, only_executable, visit, data))
        return pid;
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
    for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
        pid_t task = strtol(name, NULL, 10);
        if (read_task(task, only_executable, visit, data))
            return task;
    }
    return 0;
}
