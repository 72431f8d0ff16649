// Names Erlang functions from the list that the BEAM's JIT always keeps for debuggers: an entry for
// each module, newest first, as erts/emulator/beam/jit/beam_jit_metadata.cpp lays it out. A
// module's functions are named once a stack has passed through it.
#include "profiler/host/clock.h"
#include "profiler/host/remote.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/code_tree.h"

#define MODULE_LIMIT 65536
#define TABLE_LIMIT_BYTES (16 << 20)
// So much of the tables is copied at first sight, since stacks may reach us after the VM has gone.
#define COPIES_LIMIT_BYTES (16 << 20)
#define FIRST_ENTRY_OFFSET 16 // in GDB's struct jit_descriptor
#define KIND_MODULE 1

struct list_entry {
    uint64_t next, previous, table, table_bytes;
};

// A table is a head, then each function with its lines. Each record is followed by `text_bytes`
// more bytes, though its text begins in its padding.
struct table_head {
    uint32_t kind;
    uint64_t start;
    uint32_t function_count, code_bytes;
    uint16_t text_bytes;
};

struct table_function {
    uint32_t start_offset, end_offset, line_count;
    uint16_t text_bytes;
    char text[];
};

struct table_line {
    uint32_t start_offset, number;
    uint16_t text_bytes;
};

struct module_code {
    uint64_t start, end;
    uint64_t table, table_bytes;
    uint8_t table_start[256]; // with its name, since a successor may lie just where it did
    int64_t listed_ns;
    bool is_named, is_copied;
    uint8_t copy[]; // of its table
};

struct beam {
    struct live_process *process;
    uint64_t descriptor;
    GTree *modules; // a code tree of struct module_code
    size_t copied_bytes;
    int64_t listed_ns;
};

static bool read_memory(const struct beam *self, uint64_t address, void *buffer, size_t size)
{
    return remote_read_memory(self->process->row.pid, address, buffer, size);
}

static bool take(const GByteArray *table, size_t *at, void *record, size_t size)
{
    if (*at > table->len || size > table->len - *at)
        return false;
    memcpy(record, table->data + *at, size);
    *at += size;
    return true;
}

// Whether the table is whole: it may have been freed meanwhile. Its names go to `space`, if any.
static bool walk_table(const GByteArray *table, const struct module_code *module,
                       struct space *space)
{
    size_t at = 0;
    struct table_head head;
    if (!take(table, &at, &head, sizeof head) || head.start != module->start)
        return false;
    at += head.text_bytes;
    for (uint32_t i = 0; i < head.function_count; i++) {
        struct table_function function;
        size_t text_at = at + offsetof(struct table_function, text);
        if (!take(table, &at, &function, sizeof function) ||
            (at += function.text_bytes) > table->len ||
            !memchr(table->data + text_at, '\0', function.text_bytes) ||
            function.start_offset > function.end_offset || function.end_offset > head.code_bytes)
            return false;
        if (space)
            space_add_name(space, head.start + function.start_offset,
                           function.end_offset - function.start_offset,
                           (char *)table->data + text_at);
        for (uint32_t j = 0; j < function.line_count; j++) {
            struct table_line line;
            if (!take(table, &at, &line, sizeof line))
                return false;
            at += line.text_bytes;
        }
    }
    return at == table->len;
}

static void name_module(const struct beam *self, struct module_code *module)
{
    g_autoptr(GByteArray) table = g_byte_array_set_size(g_byte_array_new(), module->table_bytes);
    module->is_named = true;
    if (module->is_copied)
        memcpy(table->data, module->copy, table->len);
    if ((module->is_copied || read_memory(self, module->table, table->data, table->len)) &&
        walk_table(table, module, NULL))
        walk_table(table, module, self->process->space);
}

// OTP 25 keeps purged modules in the list, behind those that took their place.
static bool is_superseded(const struct beam *self, const struct module_code *module)
{
    const struct module_code *other;
    for (uint64_t end = module->end; (other = code_tree_find(self->modules, module->start, end));
         end = other->start)
        if (other->listed_ns == module->listed_ns)
            return true;
    return false;
}

// False if it is known already. Purged modules are dropped as others take their place.
static bool add_module(struct beam *self, const struct module_code *module)
{
    struct module_code *old = code_tree_find(self->modules, module->start, module->end);
    if (old && old->start == module->start && old->table == module->table &&
        old->table_bytes == module->table_bytes &&
        memcmp(old->table_start, module->table_start, sizeof old->table_start) == 0)
        return false;
    for (; old; old = code_tree_find(self->modules, module->start, module->end)) {
        if (old->is_named)
            space_add_name(self->process->space, old->start, old->end - old->start, NULL);
        g_tree_remove(self->modules, old);
    }
    size_t copy_bytes = self->copied_bytes < COPIES_LIMIT_BYTES ? module->table_bytes : 0;
    struct module_code *added = memcpy(g_malloc(sizeof *added + copy_bytes), module, sizeof *added);
    added->is_copied = copy_bytes && read_memory(self, module->table, added->copy, copy_bytes);
    self->copied_bytes += copy_bytes;
    g_tree_insert(self->modules, added, NULL);
    return true;
}

static void list_new_modules(struct beam *self)
{
    struct list_entry entry;
    if (!read_memory(self, self->descriptor + FIRST_ENTRY_OFFSET, &entry.next, sizeof entry.next))
        return;
    for (int i = 0; i < MODULE_LIMIT && g_tree_nnodes(self->modules) < MODULE_LIMIT; i++) {
        if (!entry.next || !read_memory(self, entry.next, &entry, sizeof entry))
            return;
        struct module_code module = {
            .table = entry.table, .table_bytes = entry.table_bytes, .listed_ns = self->listed_ns};
        if (!read_memory(self, entry.table, module.table_start,
                         MIN(entry.table_bytes, sizeof module.table_start)))
            return;
        struct table_head head;
        memcpy(&head, module.table_start, sizeof head);
        module.start = head.start;
        module.end = head.start + head.code_bytes;
        if (head.kind == KIND_MODULE && module.start < module.end &&
            module.table_bytes <= TABLE_LIMIT_BYTES && !is_superseded(self, &module) &&
            !add_module(self, &module))
            return;
    }
}

static void review(void *data, int64_t time_ns)
{
    struct beam *self = data;
    if (self->descriptor && time_ns > self->listed_ns) {
        self->listed_ns = clock_now_ns();
        list_new_modules(self);
    }
}

static void beam_tick(void *data, int64_t now_ns)
{
    struct beam *self = data;
    review(self, now_ns);
    g_autoptr(GArray) unnamed = space_take_unnamed(self->process->space);
    for (guint i = 0; unnamed && i < unnamed->len; i++) {
        uint64_t address = g_array_index(unnamed, uint64_t, i);
        struct module_code *module = code_tree_find(self->modules, address, address + 1);
        if (module && !module->is_named)
            name_module(self, module);
    }
}

static void *beam_open(const struct client_target *target)
{
    g_autoptr(GArray) found = binary_find_symbols(target->binary, "__jit_debug_descriptor");
    struct beam *self = g_new(struct beam, 1);
    *self = (struct beam){target->process, .modules = code_tree_new()};
    if (found->len == 1)
        self->descriptor = g_array_index(found, struct binary_symbol, 0).address + target->bias;
    return self;
}

static void beam_close(void *data, int64_t end_ns, bool is_alive G_GNUC_UNUSED,
                       int64_t deadline_ns G_GNUC_UNUSED)
{
    struct beam *self = data;
    beam_tick(self, end_ns);
    g_tree_unref(self->modules);
    g_free(self);
}

const struct client_class beam_names_client = {
    .open = beam_open,
    .tick = beam_tick,
    .review = review,
    .close = beam_close,
};
