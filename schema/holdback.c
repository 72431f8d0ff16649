#include "schema/holdback.h"

#include "schema/tables.h"

// A wait that a task ended, or a batch of its samples, is written a little after the task is gone.
#define GRACE_NS NS_PER_S

struct held_row {
    struct held_row *next;
    enum table_id table;
    _Alignas(int64_t) char bytes[]; // the row, and then its strings
};

struct held_task {
    bool is_held;
    struct held_row *own;    // the latest; NULL before the first
    struct held_row *others; // newest first
    struct span life;        // its end is NONE while it lives
};

// Ids are given in order, so tasks are found by index.
struct window {
    uint32_t first_id;
    GArray *tasks; // struct held_task
};

struct holdback {
    void (*put)(void *data, enum table_id table, const void *row);
    void *data;
    struct window windows[2]; // of threads, and of processes
    GArray *released;         // struct held_task, that are about to be written
};

static struct held_task *task_at(const struct window *window, guint index)
{
    return &g_array_index(window->tasks, struct held_task, index);
}

static struct held_task *find(const struct holdback *holdback, enum table_id table, uint32_t id)
{
    const struct window *window = &holdback->windows[table == TABLE_PROCESS];
    uint32_t index = id - window->first_id;
    return index < window->tasks->len && task_at(window, index)->is_held ? task_at(window, index)
                                                                         : NULL;
}

static void task_clear(void *data)
{
    struct held_task *task = data;
    for (struct held_row *row = task->others, *next; row; row = next) {
        next = row->next;
        g_free(row);
    }
    g_free(task->own);
    *task = (struct held_task){0};
}

static GArray *task_array_new(void)
{
    GArray *tasks = g_array_new(false, true, sizeof(struct held_task));
    g_array_set_clear_func(tasks, task_clear);
    return tasks;
}

struct holdback *holdback_new(void (*put)(void *data, enum table_id table, const void *row),
                              void *data)
{
    struct holdback *holdback = g_new(struct holdback, 1);
    *holdback = (struct holdback){
        put, data, {{0, task_array_new()}, {0, task_array_new()}}, task_array_new()};
    return holdback;
}

void holdback_free(struct holdback *holdback)
{
    for (size_t i = 0; i < G_N_ELEMENTS(holdback->windows); i++)
        g_array_unref(holdback->windows[i].tasks);
    g_array_unref(holdback->released);
    g_free(holdback);
}

void holdback_hold(struct holdback *holdback, enum table_id table, uint32_t id)
{
    struct window *window = &holdback->windows[table == TABLE_PROCESS];
    if (window->tasks->len == 0)
        window->first_id = id;
    g_array_set_size(window->tasks, id - window->first_id + 1);
    task_at(window, id - window->first_id)->is_held = true;
}

static const char *text_in(const void *row, const struct column *column)
{
    return column->type == COLUMN_TEXT ? FIELD(const char *, row, column) : NULL;
}

static struct held_row *copy_row(enum table_id id, const void *row, struct held_row *next)
{
    const struct table *table = &tables[id];
    size_t size = table->row_bytes;
    for (const struct column *column = table->columns; column->name; column++)
        size += text_in(row, column) ? strlen(text_in(row, column)) + 1 : 0;
    struct held_row *copy = g_malloc(sizeof *copy + size);
    copy->next = next;
    copy->table = id;
    char *end = mempcpy(copy->bytes, row, table->row_bytes);
    for (const struct column *column = table->columns; column->name; column++) {
        if (!text_in(row, column))
            continue;
        FIELD(const char *, copy->bytes, column) = end;
        end = g_stpcpy(end, text_in(row, column)) + 1;
    }
    return copy;
}

static bool refers_to_task(const struct column *column)
{
    return column->refers == TABLE_THREAD || column->refers == TABLE_PROCESS;
}

static struct held_task *find_referred(const struct holdback *holdback, const void *row,
                                       const struct column *column)
{
    return refers_to_task(column) ? find(holdback, column->refers, FIELD(uint32_t, row, column))
                                  : NULL;
}

static void release(struct holdback *holdback, struct held_task *task)
{
    g_array_append_vals(holdback->released, task, 1);
    *task = (struct held_task){0};
}

static void release_referred(struct holdback *holdback, enum table_id table, const void *row)
{
    for (const struct column *column = tables[table].columns; column->name; column++) {
        struct held_task *task = find_referred(holdback, row, column);
        if (task)
            release(holdback, task);
    }
}

static struct held_row *reverse(struct held_row *rows)
{
    struct held_row *reversed = NULL;
    for (struct held_row *next; rows; reversed = rows, rows = next) {
        next = rows->next;
        rows->next = reversed;
    }
    return reversed;
}

// And with them the process and the parents of each.
static void write_released(struct holdback *holdback)
{
    for (guint i = 0; i < holdback->released->len; i++) {
        struct held_task *task = &g_array_index(holdback->released, struct held_task, i);
        const struct held_row *own = task->own;
        if (own)
            holdback->put(holdback->data, own->table, own->bytes);
        task->others = reverse(task->others);
        for (const struct held_row *row = task->others; row; row = row->next)
            holdback->put(holdback->data, row->table, row->bytes);
        if (own)
            release_referred(holdback, own->table, own->bytes);
    }
    if (holdback->released->len > 0)
        g_array_set_size(holdback->released, 0);
}

static bool hold_own(struct holdback *holdback, enum table_id table, const void *row)
{
    const struct thread *thread = row;
    const struct process *process = row;
    bool is_thread = table == TABLE_THREAD;
    struct held_task *task = find(holdback, table, is_thread ? thread->id : process->id);
    if (!task)
        return false;
    g_free(task->own);
    task->own = copy_row(table, row, NULL);
    task->life = is_thread ? (struct span){thread->start_ns, thread->end_ns}
                           : (struct span){process->start_ns, process->end_ns};
    return true;
}

// The row refers to one task.
static bool hold_other(struct holdback *holdback, enum table_id table, const void *row)
{
    const struct column *column = tables[table].columns;
    while (!refers_to_task(column))
        column++;
    struct held_task *task = find_referred(holdback, row, column);
    if (task)
        task->others = copy_row(table, row, task->others);
    return task;
}

void holdback_put(struct holdback *holdback, enum table_id table, const void *row)
{
    if (holdback->windows[0].tasks->len + holdback->windows[1].tasks->len > 0) {
        bool is_own = table == TABLE_THREAD || table == TABLE_PROCESS;
        bool is_routine = table == TABLE_THREAD_TIME || table == TABLE_PROCESSORS ||
                          table == TABLE_COVERAGE || table == TABLE_THROTTLE;
        if (is_own ? hold_own(holdback, table, row)
                   : is_routine && hold_other(holdback, table, row))
            return;
        release_referred(holdback, table, row);
        write_released(holdback);
    }
    holdback->put(holdback->data, table, row);
}

static void release_lasting(struct holdback *holdback, const struct window *window, int64_t now_ns,
                            bool is_last)
{
    for (guint i = 0; i < window->tasks->len; i++) {
        struct held_task *task = task_at(window, i);
        bool lives = task->life.end_ns == NONE;
        int64_t length_ns = (lives ? now_ns : task->life.end_ns) - task->life.start_ns;
        if (task->is_held && ((lives && is_last) || length_ns >= HOLDBACK_BRIEF_NS))
            release(holdback, task);
    }
}

static size_t drop_oldest(struct window *window, int64_t now_ns, bool is_last)
{
    size_t dropped = 0;
    guint done = 0;
    for (; done < window->tasks->len; done++) {
        const struct held_task *task = task_at(window, done);
        if (task->is_held && !is_last &&
            (task->life.end_ns == NONE || now_ns - task->life.end_ns < GRACE_NS))
            break;
        dropped += task->is_held;
    }
    if (done > 0)
        g_array_remove_range(window->tasks, 0, done);
    window->first_id += done;
    return dropped;
}

size_t holdback_settle(struct holdback *holdback, int64_t now_ns, bool is_last)
{
    size_t dropped = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(holdback->windows); i++)
        release_lasting(holdback, &holdback->windows[i], now_ns, is_last);
    write_released(holdback);
    for (size_t i = 0; i < G_N_ELEMENTS(holdback->windows); i++)
        dropped += drop_oldest(&holdback->windows[i], now_ns, is_last);
    return dropped;
}
