#include "profiler/session/subscriptions.h"

struct part {
    uint32_t family;
    struct subscription *subscription; // NULL once it is closed
    GArray *ids;                       // uint64_t: what its records carry
};

struct subscriptions {
    struct feed *feed;
    GHashTable *owners;
    void *owner;
    GArray *parts;
    GHashTable *chosen; // if records may repeat: (thread, CPU) -> the id that counts
};

struct subscriptions *subscriptions_new(struct feed *feed, GHashTable *owners, void *owner)
{
    const struct subscriptions self = {feed, owners, owner,
                                       g_array_new(false, false, sizeof(struct part))};
    return g_memdup2(&self, sizeof self);
}

static struct part *part_at(const struct subscriptions *self, guint index)
{
    return &g_array_index(self->parts, struct part, index);
}

static void close_part(const struct subscriptions *self, struct part *part)
{
    if (part->subscription)
        self->feed->class->unsubscribe(self->feed, g_steal_pointer(&part->subscription));
}

static void drop_part(struct subscriptions *self, guint index)
{
    struct part *part = part_at(self, index);
    for (guint i = 0; i < part->ids->len; i++)
        g_hash_table_remove(self->owners, GSIZE_TO_POINTER(g_array_index(part->ids, uint64_t, i)));
    close_part(self, part);
    g_array_unref(part->ids);
    g_array_remove_index_fast(self->parts, index);
    if (self->chosen)
        g_hash_table_remove_all(self->chosen);
}

void subscriptions_free(struct subscriptions *self)
{
    while (self->parts->len > 0)
        drop_part(self, self->parts->len - 1);
    g_array_unref(self->parts);
    g_clear_pointer(&self->chosen, g_hash_table_unref);
    g_free(self);
}

bool subscriptions_add(struct subscriptions *self, const struct feed_request *request,
                       uint32_t family, bool may_overlap, GError **error)
{
    struct subscription *added = self->feed->class->subscribe(self->feed, request, error);
    if (!added)
        return false;
    g_array_append_vals(self->parts, &(struct part){family, added, g_array_ref(added->ids)}, 1);
    for (guint i = 0; i < added->ids->len; i++)
        g_hash_table_insert(self->owners, GSIZE_TO_POINTER(g_array_index(added->ids, uint64_t, i)),
                            self->owner);
    if (!self->chosen && (added->may_repeat || may_overlap))
        self->chosen = g_hash_table_new(NULL, NULL);
    return true;
}

void subscriptions_release(struct subscriptions *self, uint32_t family)
{
    for (guint i = self->parts->len; i-- > 1;)
        if (part_at(self, i)->family == family)
            drop_part(self, i);
}

const struct subscription *subscriptions_first(const struct subscriptions *self)
{
    return part_at(self, 0)->subscription;
}

void subscriptions_enable(struct subscriptions *self, bool on)
{
    for (guint i = 0; i < self->parts->len; i++)
        if (part_at(self, i)->subscription)
            self->feed->class->enable(self->feed, part_at(self, i)->subscription, on);
}

void subscriptions_close(struct subscriptions *self)
{
    for (guint i = 0; i < self->parts->len; i++)
        close_part(self, part_at(self, i));
}

bool subscriptions_is_repeat(struct subscriptions *self, uint32_t thread_id,
                             const struct record *record)
{
    enum { CHOICE_LIMIT = 1 << 20 }; // threads come and go; choosing again costs a record at most
    if (!self->chosen)
        return false;
    // GLib hashes the low half alone, so the CPU is mixed into that too.
    gpointer key = GSIZE_TO_POINTER((uint64_t)record->cpu << 32 | (thread_id ^ record->cpu << 22));
    uint64_t chosen = GPOINTER_TO_SIZE(g_hash_table_lookup(self->chosen, key));
    if (chosen)
        return chosen != record->id;
    if (g_hash_table_size(self->chosen) >= CHOICE_LIMIT)
        g_hash_table_remove_all(self->chosen);
    g_hash_table_insert(self->chosen, key, GSIZE_TO_POINTER(record->id));
    return false;
}
