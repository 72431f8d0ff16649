#include "profiler/stacks/proc_maps.h"

#include "profiler/host/files.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
static bool parse_line(char *line, struct listed_mapping *listed)
{
    struct mapping *mapping = &listed->mapping;
    char *at;
    *mapping = (struct mapping){.start = strtoull(line, &at, 16)};
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof " rwxp")
        return false;
    listed->is_executable = at[3] == 'x';
    listed->is_shared = at[4] == 's';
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

typedef void visitor(const struct listed_mapping *listed, void *data);

static bool read_task(pid_t task, visitor *visit, void *data)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", task);
    FILE *file = host_fopen(path);
    if (!file)
        return false;
    g_autofree char *line = NULL;
    bool any = false;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0; any = true) {
        struct listed_mapping listed;
        if (parse_line(line, &listed))
            visit(&listed, data);
    }
    fclose(file);
    return any;
}

static pid_t read_process(pid_t pid, visitor *visit, void *data)
{
    if (read_task(pid, visit, data))
        return pid;
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(HostFolder) tasks = host_folder_open(path);
    for (const char *name; (name = host_folder_next(tasks));) {
        pid_t task = strtol(name, NULL, 10);
        if (read_task(task, visit, data))
            return task;
    }
    return 0;
}

struct relay {
    bool only_executable;
    void (*visit)(const struct mapping *, void *);
    void *data;
};

static void pass_on(const struct listed_mapping *listed, void *data)
{
    const struct relay *relay = data;
    if (listed->is_executable || !relay->only_executable)
        relay->visit(&listed->mapping, relay->data);
}

pid_t proc_maps_read(pid_t pid, bool only_executable, void (*visit)(const struct mapping *, void *),
                     void *data)
{
    return read_process(pid, pass_on, &(struct relay){only_executable, visit, data});
}

static void append(const struct listed_mapping *listed, void *all)
{
    struct listed_mapping copy = *listed;
    copy.mapping.path = g_strdup(listed->mapping.path);
    g_array_append_val(all, copy);
}

static void clear_listed(void *listed)
{
    g_free((char *)((struct listed_mapping *)listed)->mapping.path);
}

GArray *proc_maps_list(pid_t *task)
{
    GArray *all = g_array_new(false, false, sizeof(struct listed_mapping));
    g_array_set_clear_func(all, clear_listed);
    pid_t reader = read_process(*task, append, all);
    if (reader)
        *task = reader;
    return all;
}
