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
    struct held_row *own;    // the latest; NULL before the first
    struct held_row *others; // newest first
    struct span life;        // its end is NONE while it lives
};

struct holdback {
    void (*put)(void *data, enum table_id table, const void *row);
    void *data;
    GHashTable *tasks; // struct held_task by key_of
};

static void *key_of(enum table_id table, uint32_t id)
{
    return GSIZE_TO_POINTER((size_t)id << 1 | (table == TABLE_PROCESS));
}

static void task_free(void *data)
{
    struct held_task *task = data;
    for (struct held_row *row = task->others, *next; row; row = next) {
        next = row->next;
        g_free(row);
    }
    g_free(task->own);
    g_free(task);
}

struct holdback *holdback_new(void (*put)(void *data, enum table_id table, const void *row),
                              void *data)
{
    struct holdback *holdback = g_new(struct holdback, 1);
    *holdback = (struct holdback){put, data, g_hash_table_new_full(NULL, NULL, NULL, task_free)};
    return holdback;
}

void holdback_free(struct holdback *holdback)
{
    g_hash_table_unref(holdback->tasks);
    g_free(holdback);
}

void holdback_hold(struct holdback *holdback, enum table_id table, uint32_t id)
{
    g_hash_table_insert(holdback->tasks, key_of(table, id), g_new0(struct held_task, 1));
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

static void *key_in(const void *row, const struct column *column)
{
    return key_of(column->refers, FIELD(uint32_t, row, column));
}

// Takes the held tasks that the row refers to out of the table, and adds them to `released`.
static GSList *take_referred(struct holdback *holdback, enum table_id table, const void *row,
                             GSList *released)
{
    for (const struct column *column = tables[table].columns; column->name; column++) {
        void *task;
        if (refers_to_task(column) &&
            g_hash_table_steal_extended(holdback->tasks, key_in(row, column), NULL, &task))
            released = g_slist_prepend(released, task);
    }
    return released;
}

// Writes and frees those tasks, and the process and the parents of each.
static void release(struct holdback *holdback, GSList *tasks)
{
    while (tasks) {
        struct held_task *task = tasks->data;
        tasks = g_slist_delete_link(tasks, tasks);
        if (task->own) {
            tasks = take_referred(holdback, task->own->table, task->own->bytes, tasks);
            holdback->put(holdback->data, task->own->table, task->own->bytes);
        }
        g_autoptr(GSList) oldest_first = NULL;
        for (struct held_row *row = task->others; row; row = row->next)
            oldest_first = g_slist_prepend(oldest_first, row);
        for (const GSList *link = oldest_first; link; link = link->next) {
            const struct held_row *row = link->data;
            holdback->put(holdback->data, row->table, row->bytes);
        }
        task_free(task);
    }
}

static bool hold_own(struct holdback *holdback, enum table_id table, const void *row)
{
    const struct thread *thread = row;
    const struct process *process = row;
    bool is_thread = table == TABLE_THREAD;
    struct held_task *task =
        g_hash_table_lookup(holdback->tasks, key_of(table, is_thread ? thread->id : process->id));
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
    struct held_task *task = g_hash_table_lookup(holdback->tasks, key_in(row, column));
    if (task)
        task->others = copy_row(table, row, task->others);
    return task;
}

void holdback_put(struct holdback *holdback, enum table_id table, const void *row)
{
    if (g_hash_table_size(holdback->tasks) > 0) {
        bool is_own = table == TABLE_THREAD || table == TABLE_PROCESS;
        bool is_routine = table == TABLE_THREAD_TIME || table == TABLE_PROCESSORS ||
                          table == TABLE_COVERAGE || table == TABLE_THROTTLE;
        if (is_own ? hold_own(holdback, table, row)
                   : is_routine && hold_other(holdback, table, row))
            return;
        release(holdback, take_referred(holdback, table, row, NULL));
    }
    holdback->put(holdback->data, table, row);
}

size_t holdback_settle(struct holdback *holdback, int64_t now_ns, bool is_last)
{
    GSList *lasting = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, holdback->tasks);
    for (struct held_task *task; g_hash_table_iter_next(&each, NULL, (void **)&task);) {
        bool lives = task->life.end_ns == NONE;
        if ((lives && is_last) ||
            (lives ? now_ns : task->life.end_ns) - task->life.start_ns >= HOLDBACK_BRIEF_NS) {
            lasting = g_slist_prepend(lasting, task);
            g_hash_table_iter_steal(&each);
        }
    }
    release(holdback, lasting);

    size_t dropped = 0;
    g_hash_table_iter_init(&each, holdback->tasks);
    for (struct held_task *task; g_hash_table_iter_next(&each, NULL, (void **)&task);) {
        if (is_last || (task->life.end_ns != NONE && now_ns - task->life.end_ns >= GRACE_NS)) {
            g_hash_table_iter_remove(&each);
            dropped++;
        }
    }
    return dropped;
}
