// Names the JavaScript functions that stacks pass through, from V8's heap. V8 writes a perf map
// only under flags that also stop it compacting code and make it write a log.
//
// The collector frees and moves code. So before a stack is named that is newer than our last look,
// we look whether all the code is still there. Where it is not, stacks from between the two looks
// may be of the old code or of its successor, and get no name. Nor do those from long before
// we first saw the code, as when the recorder lags.
#include "profiler/events/clock.h"
#include "profiler/runtimes/clients/client.h"
#include "profiler/runtimes/clients/code_tree.h"
#include "profiler/runtimes/clients/v8_heap.h"
#include "profiler/runtimes/remote.h"

#define WORK_NS (2 * NS_PER_MS) // on new names, in one tick
#define RETRY_NS (40 * NS_PER_MS)
#define LAG_NS (150 * NS_PER_MS)
// A look holds this long for each piece of code, which is some 30 times what it costs.
#define TRUST_EACH_NS (25 * NS_PER_US)
#define BATCH (REMOTE_EACH_LIMIT / V8_MARKS)
#define CODE_LIMIT 16384
#define QUEUE_LIMIT 65536
#define NAMELESS "[jit]"

struct held_name {
    const struct v8_code *code;
    int64_t from_ns;
    char name[];
};

struct v8 {
    struct live_process *process;
    struct v8_heap *heap; // NULL if it cannot be read
    GTree *codes;         // a code tree of struct v8_code
    GPtrArray *gone;      // those of them that were missing at the last look
    GArray *unnamed;      // addresses
    GArray *doubtful;     // those at which no name was found, to be tried once more
    GQueue held;          // struct held_name, oldest first: for the stacks from then on
    int64_t oldest_ns;    // of the stacks since `unnamed` was last empty, or 0
    int64_t looked_ns, retried_ns;
};

static void set_name(const struct v8 *self, const struct v8_code *code, const char *name)
{
    space_add_name(self->process->space, code->start, code->end - code->start, name);
}

// Code that has no name is kept too, or its frames would take that of the next code to lie there.
static bool name_address(struct v8 *self, uint64_t address, bool is_last_try)
{
    struct v8_code code;
    if (code_tree_find(self->codes, address, address + 1) ||
        g_tree_nnodes(self->codes) == CODE_LIMIT)
        return true;
    if (!v8_heap_find_code(self->heap, address, &code) ||
        code_tree_find(self->codes, code.start, code.end))
        return false;
    g_autofree char *name = v8_heap_name(self->heap, &code);
    if (!name && !is_last_try)
        return false;
    struct v8_code *kept = g_memdup2(&code, sizeof code);
    g_tree_insert(self->codes, kept, NULL);
    int64_t now_ns = clock_now_ns();
    bool is_late = self->oldest_ns && now_ns - self->oldest_ns > LAG_NS;
    set_name(self, kept, name && !is_late ? name : NAMELESS);
    if (name && is_late) {
        struct held_name *held = g_malloc(sizeof *held + strlen(name) + 1);
        *held = (struct held_name){kept, now_ns};
        memcpy(held->name, name, strlen(name) + 1);
        g_queue_push_tail(&self->held, held);
    }
    return true;
}

static void name_addresses(struct v8 *self, GArray *addresses, int64_t deadline_ns)
{
    bool is_last_try = addresses == self->doubtful;
    while (addresses->len && clock_now_ns() < deadline_ns) {
        uint64_t address = g_array_index(addresses, uint64_t, addresses->len - 1);
        g_array_set_size(addresses, addresses->len - 1);
        if (!name_address(self, address, is_last_try) && !is_last_try &&
            self->doubtful->len < QUEUE_LIMIT)
            g_array_append_val(self->doubtful, address);
    }
}

// Looks for a batch of code from `node` on, and returns where the next begins. The code of a
// process that has gone is taken to have stayed until then.
static GTreeNode *look_for(struct v8 *self, GTreeNode *node)
{
    struct v8_code *codes[BATCH];
    uint64_t addresses[BATCH][V8_MARKS] = {0}, marks[BATCH][V8_MARKS][2];
    size_t count = 0;
    for (; node && count < BATCH; node = g_tree_node_next(node), count++) {
        codes[count] = g_tree_node_key(node);
        memcpy(addresses[count], codes[count]->mark_addresses, sizeof *addresses);
    }
    if (!remote_read_each(self->process->row.pid, (uint64_t *)addresses, count * V8_MARKS, marks,
                          sizeof **marks))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (memcmp(marks[i], codes[i]->marks, sizeof *marks) != 0)
            g_ptr_array_add(self->gone, codes[i]);
    return node;
}

static void review(void *data, int64_t time_ns)
{
    struct v8 *self = data;
    if (!self->oldest_ns)
        self->oldest_ns = time_ns;
    // A name is held from before any look that misses its code, so that code is still here.
    for (struct held_name *held;
         (held = g_queue_peek_head(&self->held)) && held->from_ns <= time_ns;) {
        if (!g_ptr_array_find(self->gone, held->code, NULL)) {
            set_name(self, held->code, NULL);
            set_name(self, held->code, held->name);
        }
        g_free(g_queue_pop_head(&self->held));
    }
    if (time_ns <= self->looked_ns)
        return;
    for (guint i = 0; i < self->gone->len; i++) {
        set_name(self, self->gone->pdata[i], NULL);
        g_tree_remove(self->codes, self->gone->pdata[i]);
    }
    g_ptr_array_set_size(self->gone, 0);
    if (time_ns - self->looked_ns < TRUST_EACH_NS * g_tree_nnodes(self->codes))
        return;
    self->looked_ns = clock_now_ns();
    for (GTreeNode *node = g_tree_node_first(self->codes); node;)
        node = look_for(self, node);
    for (guint i = 0; i < self->gone->len; i++)
        set_name(self, self->gone->pdata[i], NULL);
    for (guint i = 0; i < self->gone->len; i++)
        set_name(self, self->gone->pdata[i], NAMELESS);
}

static void catch_up(struct v8 *self, bool retries, int64_t deadline_ns)
{
    g_autoptr(GArray) fresh = space_take_unnamed(self->process->space);
    if (fresh && self->unnamed->len < QUEUE_LIMIT)
        g_array_append_vals(self->unnamed, fresh->data, fresh->len);
    if (retries)
        name_addresses(self, self->doubtful, deadline_ns);
    name_addresses(self, self->unnamed, deadline_ns);
    if (self->unnamed->len == 0)
        self->oldest_ns = 0;
}

static void v8_tick(void *data, int64_t now_ns)
{
    struct v8 *self = data;
    bool retries = now_ns - self->retried_ns >= RETRY_NS;
    if (retries)
        self->retried_ns = now_ns;
    if (self->heap)
        catch_up(self, retries, clock_now_ns() + WORK_NS);
}

static void *v8_open(const struct client_target *target)
{
    struct v8 *self = g_new(struct v8, 1);
    *self = (struct v8){
        .process = target->process,
        .heap = v8_heap_new(target->process->row.pid, target->binary),
        .codes = code_tree_new(),
        .gone = g_ptr_array_new(),
        .unnamed = g_array_new(false, false, sizeof(uint64_t)),
        .doubtful = g_array_new(false, false, sizeof(uint64_t)),
    };
    return self;
}

static void v8_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive, int64_t deadline_ns)
{
    struct v8 *self = data;
    if (is_alive && self->heap)
        catch_up(self, true, deadline_ns);
    g_queue_clear_full(&self->held, g_free);
    v8_heap_free(self->heap);
    g_ptr_array_unref(self->gone);
    g_tree_unref(self->codes);
    g_array_unref(self->unnamed);
    g_array_unref(self->doubtful);
    g_free(self);
}

const struct client_class v8_names_client = {
    .open = v8_open,
    .tick = v8_tick,
    .review = review,
    .close = v8_close,
};
