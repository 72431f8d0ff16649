// Names the optimized JavaScript functions that stacks pass through, from V8's heap. V8 writes a
// perf map only under flags that also stop it compacting code and make it write a log.
//
// The collector frees and moves code. So before a stack is named that is newer than our last look,
// we look whether all the code is still there. Where it is not, stacks from between the two looks
// may be of the old code or of its successor, and get no name. Nor do those from long before
// we first saw the code, as when the recorder lags.
#include "profiler/host/clock.h"
#include "profiler/host/remote.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/code_tree.h"
#include "profiler/runtimes/v8/v8_frames.h"

#define WORK_NS (2 * NS_PER_MS) // on new names, in one tick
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
    struct session *session;
    struct live_process *process;
    struct v8_heap *heap; // NULL if it cannot be read
    GTree *codes;         // a code tree of struct v8_code
    GPtrArray *gone;      // those of them that were missing at the last look
    GArray *unnamed;      // addresses
    GQueue held;          // struct held_name, oldest first: for the stacks from then on
    int64_t oldest_ns;    // of the stacks since `unnamed` was last empty, or 0
    int64_t looked_ns;
};

// Frames so far keep the name that they had. Later ones get `name`, or with NULL are offered anew.
static void replace_name(const struct v8 *self, const struct v8_code *code, const char *name)
{
    space_add_name(self->process->space, code->start, code->end - code->start, NULL);
    if (name)
        space_add_name(self->process->space, code->start, code->end - code->start, name);
}

static void hold_name(struct v8 *self, const struct v8_code *code, const char *name,
                      int64_t from_ns)
{
    struct held_name *held = g_malloc(sizeof *held + strlen(name) + 1);
    *held = (struct held_name){code, from_ns};
    memcpy(held->name, name, strlen(name) + 1);
    g_queue_push_tail(&self->held, held);
}

// Every address gets an answer, or its frames would take the name of the next code to lie there.
static void name_address(struct v8 *self, uint64_t address)
{
    struct v8_code found;
    if (code_tree_find(self->codes, address, address + 1))
        return;
    if (g_tree_nnodes(self->codes) == CODE_LIMIT ||
        !v8_heap_find_code(self->heap, address, &found) ||
        code_tree_find(self->codes, found.start, found.end)) {
        space_add_name(self->process->space, address, 1, NAMELESS);
        return;
    }
    g_autofree char *name = v8_heap_name(self->heap, &found);
    struct v8_code *code = g_memdup2(&found, sizeof found);
    g_tree_insert(self->codes, code, NULL);
    int64_t now_ns = clock_now_ns();
    bool is_late = self->oldest_ns && now_ns - self->oldest_ns > LAG_NS;
    replace_name(self, code, name && !is_late ? name : NAMELESS);
    if (name && is_late)
        hold_name(self, code, name, now_ns);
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
        if (!g_ptr_array_find(self->gone, held->code, NULL))
            replace_name(self, held->code, held->name);
        g_free(g_queue_pop_head(&self->held));
    }
    if (time_ns <= self->looked_ns)
        return;
    for (guint i = 0; i < self->gone->len; i++) {
        replace_name(self, self->gone->pdata[i], NULL);
        g_tree_remove(self->codes, self->gone->pdata[i]);
    }
    g_ptr_array_set_size(self->gone, 0);
    if (time_ns - self->looked_ns < TRUST_EACH_NS * g_tree_nnodes(self->codes))
        return;
    self->looked_ns = clock_now_ns();
    for (GTreeNode *node = g_tree_node_first(self->codes); node;)
        node = look_for(self, node);
    for (guint i = 0; i < self->gone->len; i++)
        replace_name(self, self->gone->pdata[i], NAMELESS);
}

static void catch_up(struct v8 *self, int64_t deadline_ns)
{
    GArray *unnamed = self->unnamed;
    g_autoptr(GArray) fresh = self->heap ? space_take_unnamed(self->process->space) : NULL;
    if (fresh && unnamed->len < QUEUE_LIMIT)
        g_array_append_vals(unnamed, fresh->data, fresh->len);
    for (; unnamed->len && clock_now_ns() < deadline_ns;
         g_array_set_size(unnamed, unnamed->len - 1))
        name_address(self, g_array_index(unnamed, uint64_t, unnamed->len - 1));
    if (unnamed->len == 0)
        self->oldest_ns = 0;
}

static void v8_tick(void *data, int64_t now_ns G_GNUC_UNUSED)
{
    struct v8 *self = data;
    catch_up(self, clock_now_ns() + WORK_NS);
    if (self->unnamed->len)
        session_hurry(self->session);
}

static void *v8_open(const struct client_target *target)
{
    struct v8 *self = g_new(struct v8, 1);
    *self = (struct v8){
        .session = target->session,
        .process = target->process,
        .heap = v8_frames_heap(target->reader),
        .codes = code_tree_new(),
        .gone = g_ptr_array_new(),
        .unnamed = g_array_new(false, false, sizeof(uint64_t)),
    };
    return self;
}

static void v8_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive, int64_t deadline_ns)
{
    struct v8 *self = data;
    if (is_alive)
        catch_up(self, deadline_ns);
    g_queue_clear_full(&self->held, g_free);
    g_ptr_array_unref(self->gone);
    g_tree_unref(self->codes);
    g_array_unref(self->unnamed);
    g_free(self);
}

const struct client_class v8_client = {
    .reader = &v8_reader,
    .open = v8_open,
    .tick = v8_tick,
    .review = review,
    .close = v8_close,
};
