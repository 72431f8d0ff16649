#include "profiler/stacks/spin/critical.h"

#include "profiler/stacks/spin/flow.h"
#include "profiler/stacks/spin/libc_locks.h"
#include "profiler/stacks/spin/loop.h"

#define PLACE_FRAMES 10 // wrappers of wrappers of a lock
#define PLACE_LIMIT 64
#define LEAD_IN 12 // instructions before a write, in which its operand is set

struct place {
    uint64_t key;
    size_t count;
    uint64_t pcs[PLACE_FRAMES]; // leaf first
    bool is_wait;               // else a write
};

struct critical {
    struct disassembly *disassembly;
    GArray *entries, *exits; // struct place
    GHashTable *inside;      // the first and the last byte of each instruction
    GHashTable *callers;     // the return addresses in the stacks of the places
    bool is_stale;
};

struct critical *critical_new(struct disassembly *disassembly)
{
    struct critical *critical = g_new(struct critical, 1);
    *critical = (struct critical){disassembly, g_array_new(false, false, sizeof(struct place)),
                                  g_array_new(false, false, sizeof(struct place)),
                                  g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return critical;
}

void critical_free(struct critical *critical)
{
    if (!critical)
        return;
    g_array_unref(critical->entries);
    g_array_unref(critical->exits);
    g_hash_table_unref(critical->inside);
    g_hash_table_unref(critical->callers);
    g_free(critical);
}

// Whether a thread was seen just after `instruction`, or in the function that it calls.
static bool is_among(const GArray *places, const struct instruction *instruction)
{
    for (guint i = 0; i < places->len; i++) {
        const struct place *place = &g_array_index(places, struct place, i);
        for (size_t n = 0; n < place->count; n++)
            if (place->pcs[n] == instruction_end(instruction))
                return true;
    }
    return false;
}

static enum flow_role role_of(const struct instruction *instruction, bool backwards, void *data)
{
    const struct critical *critical = data;
    // A call that both takes the lock and gives it up is judged in its own frame.
    if (instruction->operation == OP_CALL && is_among(critical->entries, instruction))
        return FLOW_BARRIER;
    if (is_among(critical->exits, instruction))
        return FLOW_GOAL;
    // The way out of a spin loop leads through an attempt, but what comes before that is outside.
    bool asks = instruction->is_atomic &&
                (instruction->operation == OP_SWAP || is_among(critical->entries, instruction));
    return backwards && asks ? FLOW_BARRIER : FLOW_PASS;
}

static enum flow_role role_in_wait(const struct instruction *instruction,
                                   G_GNUC_UNUSED bool backwards, void *data)
{
    const struct critical *critical = data;
    return instruction->is_atomic || is_among(critical->exits, instruction) ? FLOW_BARRIER
                                                                            : FLOW_PASS;
}

// The waiters for a ticket go from their loop straight into the section, but the loop is outside.
static void unmark_loop(struct critical *critical, uint64_t pc)
{
    g_autoptr(GPtrArray) loop = flow_around(critical->disassembly, pc, role_in_wait, critical);
    for (guint i = 0; i < loop->len; i++) {
        const struct instruction *instruction = loop->pdata[i];
        g_hash_table_remove(critical->inside, GSIZE_TO_POINTER(instruction->address));
        g_hash_table_remove(critical->inside, GSIZE_TO_POINTER(instruction_end(instruction) - 1));
    }
}

static void mark_from(struct critical *critical, uint64_t pc)
{
    g_autoptr(GPtrArray) inside = flow_between(critical->disassembly, pc, role_of, critical);
    for (guint i = 0; i < inside->len; i++) {
        const struct instruction *instruction = inside->pdata[i];
        g_hash_table_add(critical->inside, GSIZE_TO_POINTER(instruction->address));
        g_hash_table_add(critical->inside, GSIZE_TO_POINTER(instruction_end(instruction) - 1));
    }
}

static void mark_all(struct critical *critical)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    g_hash_table_remove_all(critical->inside);
    if (critical->exits->len == 0)
        return;
    for (guint i = 0; i < critical->entries->len; i++) {
        const struct place *entry = &g_array_index(critical->entries, struct place, i);
        for (size_t n = 0; n < entry->count; n++)
            if (g_hash_table_add(done, GSIZE_TO_POINTER(entry->pcs[n])))
                mark_from(critical, entry->pcs[n]);
    }
    for (guint i = 0; i < critical->entries->len; i++) {
        const struct place *entry = &g_array_index(critical->entries, struct place, i);
        if (entry->is_wait)
            unmark_loop(critical, entry->pcs[0]);
    }
}

static void add_place(struct critical *critical, GArray *places, const struct trace *trace,
                      const struct instruction *write)
{
    struct place place = {.count = MIN(trace->count - trace->first_user, PLACE_FRAMES),
                          .is_wait = !write};
    for (size_t i = 0; i < place.count; i++) {
        place.pcs[i] =
            write && i == 0 ? instruction_end(write) : trace->frames[trace->first_user + i].pc;
        place.key = bits_mix(place.key, place.pcs[i]);
    }
    for (guint i = 0; i < places->len; i++)
        if (g_array_index(places, struct place, i).key == place.key)
            return;
    for (size_t i = 1; i <= place.count && trace->first_user + i < trace->count; i++)
        g_hash_table_add(critical->callers,
                         GSIZE_TO_POINTER(trace->frames[trace->first_user + i].pc));
    if (places->len < PLACE_LIMIT) {
        g_array_append_val(places, place);
        critical->is_stale = true;
    }
}

void critical_add_wait(struct critical *critical, const struct trace *trace)
{
    add_place(critical, critical->entries, trace, NULL);
}

// The part of the instruction at `pc` that writes. A store-exclusive has none, since the load
// before it stands for both.
static const struct instruction *find_coming_write(struct disassembly *disassembly, uint64_t pc)
{
    const unsigned size = instruction_set.alignment;
    for (uint64_t at = pc; at < pc + size; at++)
        if (disassembly_at(disassembly, at)->to.kind == OPERAND_MEMORY)
            return disassembly_at(disassembly, at);
    for (uint64_t back = size; back < CODE_WINDOW_BYTES; back += size) {
        const struct instruction *load = disassembly_at(disassembly, pc - back);
        if (load->is_atomic)
            return load;
    }
    return NULL;
}

// Instructions cannot be decoded backwards. Where the function's start is unknown, it is taken
// that only one which ends here writes to this word.
static const struct instruction *find_write(struct disassembly *disassembly,
                                            const struct capture *capture, uint64_t word)
{
    struct machine machine;
    machine_start(&machine, disassembly, capture);
    if (instruction_set.watches_before)
        return find_coming_write(disassembly, machine.pc);
    g_autoptr(GPtrArray) function = disassembly_function(disassembly, machine.pc - 1);
    for (guint i = 0; i < function->len; i++) {
        const struct instruction *write = function->pdata[i];
        if (instruction_end(write) == machine.pc)
            return write->to.kind == OPERAND_MEMORY ? write : NULL;
    }
    for (uint64_t bytes = INSTRUCTION_BYTES_LIMIT; bytes > 0; bytes--) {
        const struct instruction *write = disassembly_at(disassembly, machine.pc - bytes);
        if (write->bytes != bytes || write->to.kind != OPERAND_MEMORY)
            continue;
        struct value address = machine_address(&machine, &write->to);
        if (word - address.bits < write->to.bytes)
            return write;
    }
    return NULL;
}

static bool is_straight(const struct instruction *instruction)
{
    return instruction->operation > OP_STOP && instruction->operation < OP_JUMP &&
           !instruction->is_atomic;
}

// An exchange has replaced its operand with what it found, so the code before it is followed.
static struct value written_value(struct disassembly *disassembly, const struct instruction *write,
                                  const struct capture *capture)
{
    struct machine machine;
    if (instruction_set.watches_before) {
        machine_start(&machine, disassembly, capture);
        return machine_read(&machine, write, &write->from);
    }
    g_autoptr(GPtrArray) function = disassembly_function(disassembly, write->address);
    guint at = 0;
    g_ptr_array_find(function, write, &at);
    struct capture before = *capture;
    before.registers.known &= ~write->clobbers;
    guint first = at;
    while (first > 0 && at - first < LEAD_IN && is_straight(function->pdata[first - 1]))
        before.registers.known &= ~((const struct instruction *)function->pdata[--first])->clobbers;

    // A prologue moves these two, but its variables need only be somewhere on the stack.
    before.registers.known |= REGISTER_BIT(arch.sp) | REGISTER_BIT(arch.fp);
    machine_start(&machine, disassembly, &before);
    machine.flags.known = false;
    for (guint i = first; i < at; i++)
        machine_compute(&machine, function->pdata[i]);
    return machine_read(&machine, write, &write->from);
}

// An exchange of something unknown is an attempt if it found the lock free, or looks at what it
// found, or is to be repeated.
static bool is_attempt(struct disassembly *disassembly, const struct instruction *write,
                       const struct capture *capture)
{
    struct machine start;
    struct loop loop;
    machine_start(&start, disassembly, capture);
    return machine_read(&start, write, &write->from).bits == 0 ||
           machine_tests_result(disassembly, write) || loop_find(&start, &loop);
}

// Whether a compare-and-swap succeeded, and only cleared bits: some may stay, to tell of sleepers.
// A word with every bit set is more likely to have been free.
static bool cleared_bits(struct disassembly *disassembly, const struct instruction *write,
                         const struct capture *capture)
{
    struct machine after;
    machine_start(&after, disassembly, capture);
    uint64_t all = bits_cut(UINT64_MAX, write->to.bytes);
    uint64_t found = machine_read(&after, write, &write->left).bits & all;
    struct value wanted = machine_read(&after, write, &write->from);
    // One that is yet to be made is judged by what it expects to find.
    bool succeeded = instruction_set.watches_before ||
                     (after.flags.known && after.flags.holding & 1 << CONDITION_EQUAL);
    return succeeded && wanted.known && wanted.bits != found && !(wanted.bits & ~found) &&
           found != all;
}

static bool gives_up(struct disassembly *disassembly, const struct instruction *write,
                     enum wait wait, const struct capture *capture)
{
    struct value value = written_value(disassembly, write, capture);
    bool is_zero = value.known && value.bits == 0;
    bool sleeps = wait == WAIT_FUTEX_LOCK;
    switch (write->operation) {
    case OP_SWAP:
        return value.known ? is_zero : !is_attempt(disassembly, write, capture);
    case OP_COMPARE_SWAP:
        return is_zero || cleared_bits(disassembly, write, capture);
    case OP_BIT_SET:
    case OP_OR:
        return false;
    case OP_SUBTRACT: // a spin lock may count down from one, and a sleeping one down to zero
        return sleeps || !machine_tests_result(disassembly, write);
    case OP_MOVE:
        return !sleeps || is_zero;
    default:
        return true;
    }
}

bool critical_add_write(struct critical *critical, const struct spin *spin,
                        const struct capture *capture, const struct trace *trace)
{
    const struct instruction *write = find_write(critical->disassembly, capture, spin->word);
    if (!write)
        return false;
    enum rwlock_call call = libc_rwlock_call(trace);
    bool is_release =
        call ? call == RWLOCK_UNLOCK
             : spin->is_queued || gives_up(critical->disassembly, write, spin->wait, capture);
    add_place(critical, is_release ? critical->exits : critical->entries, trace, write);
    return is_release;
}

size_t critical_depth(const struct critical *critical, const struct trace *trace)
{
    for (size_t i = trace->first_user; g_hash_table_size(critical->inside) > 0 && i < trace->count;
         i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (g_hash_table_contains(critical->inside,
                                  GSIZE_TO_POINTER(frame->pc - frame->is_return)) &&
            (i + 1 == trace->count ||
             g_hash_table_contains(critical->callers, GSIZE_TO_POINTER(frame[1].pc))))
            return i;
    }
    return SIZE_MAX;
}

bool critical_update(struct critical *critical)
{
    size_t before = g_hash_table_size(critical->inside);
    if (critical->is_stale)
        mark_all(critical);
    critical->is_stale = false;
    return g_hash_table_size(critical->inside) != before;
}
