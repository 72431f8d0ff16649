#include "profiler/session/live.h"

static guint hash_process(const void *process)
{
    return process ? ((const struct live_process *)process)->row.id : 0;
}

static guint hash_thread(const void *thread)
{
    return thread ? ((const struct live_thread *)thread)->row.id : 0;
}

GHashTable *live_process_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_process, NULL, NULL, free_value);
}

GHashTable *live_thread_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_thread, NULL, NULL, free_value);
}
