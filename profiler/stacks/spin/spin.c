#include "profiler/stacks/spin/spin.h"

#include "profiler/stacks/spin/futex.h"
#include "profiler/stacks/spin/libc_locks.h"
#include "profiler/stacks/spin/loop.h"
#include "profiler/stacks/spin/queue_lock.h"
#include "profiler/stacks/spin/red_zone.h"
#include "profiler/stacks/spin/retry.h"
#include "profiler/stacks/spin/syscall.h"

#define SITE_FRAMES 4   // unoptimised C++ has its loop some calls above the load
#define RETRY_FRAMES 14 // a runtime's sleep is many calls deep
#define SITE_LIMIT 65536
#define LOOK_DOUBLINGS 5 // code that never waited is looked at once in 2^this samples
// Steps that each sample earns for looks at code that is not known to wait, and how many may be
// saved up. A site that comes back within HOT_SAMPLES needs none, so a large program hides no busy
// wait.
#define STEPS_EARNED 10
#define STEPS_SAVED 50000
#define HOT_SAMPLES 16

// One address under one chain of callers.
struct site {
    int syscall; // that it returns from, by syscall_number
    bool has_waited, is_futex_lock, is_rwlock;
    uint8_t misses, skips; // looks that found no wait; samples to pass over before the next
    int64_t seen_at;       // by the count of samples
};

struct spins {
    struct disassembly *disassembly;
    GHashTable *sites;   // by key
    GHashTable *queues;  // (function, load) -> enum queue_kind, plus one
    GHashTable *retries; // return address -> whether a lock is retried around that call, plus one
    int64_t credit_steps, samples;
};

struct spins *spins_new(struct disassembly *disassembly)
{
    struct spins *spins = g_new(struct spins, 1);
    *spins =
        (struct spins){disassembly, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                       g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL), STEPS_SAVED};
    return spins;
}

void spins_free(struct spins *spins)
{
    if (!spins)
        return;
    g_hash_table_unref(spins->sites);
    g_hash_table_unref(spins->queues);
    g_hash_table_unref(spins->retries);
    g_free(spins);
}

static struct site *find_site(struct spins *spins, const struct capture *capture,
                              const struct trace *trace)
{
    uint64_t key = 0;
    for (size_t i = trace->first_user; i < MIN(trace->count, trace->first_user + SITE_FRAMES); i++)
        key = bits_mix(key, trace->frames[i].pc);
    struct site *site = g_hash_table_lookup(spins->sites, GSIZE_TO_POINTER(key));
    if (site)
        return site;
    if (g_hash_table_size(spins->sites) >= SITE_LIMIT) {
        g_hash_table_remove_all(spins->sites);
        g_hash_table_remove_all(spins->queues);
    }
    site = g_new(struct site, 1);
    *site = (struct site){syscall_number(spins->disassembly, capture, trace)};
    g_hash_table_insert(spins->sites, GSIZE_TO_POINTER(key), site);
    return site;
}

static bool is_worth_a_look(const struct spins *spins, struct site *site)
{
    bool is_hot = site->seen_at && spins->samples - site->seen_at <= HOT_SAMPLES;
    site->seen_at = spins->samples;
    if (site->has_waited)
        return true;
    if (site->skips > 0) {
        site->skips--;
        return false;
    }
    if (spins->credit_steps <= 0 && !is_hot && site->syscall == SYSCALL_NONE)
        return false;
    site->misses = MIN(site->misses + 1, 2 * LOOK_DOUBLINGS);
    site->skips = (uint8_t)((1 << site->misses / 2) - 1);
    return true;
}

static enum queue_kind queue_of(struct spins *spins, const struct trace *trace,
                                const struct instruction *load)
{
    // The queue was joined in the function of the load, or in one of the callers.
    enum queue_kind kind = QUEUE_NONE;
    for (size_t i = 0; i <= SITE_FRAMES && i <= trace->count - trace->first_user && !kind; i++) {
        const struct trace_frame *frame = i ? &trace->frames[trace->first_user + i - 1] : NULL;
        uint64_t pc = frame ? frame->pc - frame->is_return : load->address;
        void *key = GSIZE_TO_POINTER(bits_mix(pc, load->address));
        int known = GPOINTER_TO_INT(g_hash_table_lookup(spins->queues, key));
        kind = known ? (enum queue_kind)(known - 1) : queue_lock_at(spins->disassembly, pc, load);
        if (!known)
            g_hash_table_insert(spins->queues, key, GINT_TO_POINTER(kind + 1));
    }
    return kind;
}

static struct spin on_word(const struct machine *machine, unsigned index, enum wait wait)
{
    const struct access *access = &machine->accesses[index];
    const struct instruction *instruction = access->instruction;
    uint64_t word = machine_resolve(machine, access->address);
    return (struct spin){wait, word, word,
                         instruction->to.kind == OPERAND_MEMORY ? instruction->to.bytes
                                                                : instruction->from.bytes};
}

// With no sign of a lock, a loop is a wait only if it could be nothing else.
static bool merely_polls(const struct loop *loop)
{
    const struct conduct *conduct = &loop->end.conduct;
    if (conduct->work || conduct->delays)
        return false;
    if (conduct->pauses || conduct->yields)
        return true;
    FOR_EACH_BIT(i, conduct->touched)
    if (loop->end.accesses[i].effect == EFFECT_STORE)
        return false;
    return loop->polled & loop->end.shared && !loop->end.guessed;
}

static struct spin judge_loop(struct spins *spins, const struct loop *loop,
                              const struct trace *trace)
{
    const struct machine *end = &loop->end;
    enum wait wait = end->conduct.yields ? WAIT_YIELD : WAIT_SPIN;
    if (loop->contested)
        return on_word(end, __builtin_ctz(loop->contested), wait);
    FOR_EACH_BIT(i, loop->polled)
    {
        const struct instruction *load = end->accesses[i].instruction;
        enum queue_kind kind = queue_of(spins, trace, load);
        // A barrier draws a number too, but waits for as long as the word equals it.
        if (kind == QUEUE_NONE ||
            (kind == QUEUE_TICKET && end->conduct.found_equal & UINT32_C(1) << i))
            continue;
        struct spin spin = on_word(end, i, kind == QUEUE_NODE ? WAIT_QUEUE : wait);
        spin.is_queued = true;
        if (kind == QUEUE_NODE)
            spin.address = load->address;
        return spin;
    }
    if (!merely_polls(loop))
        return (struct spin){WAIT_NONE};
    // Of several words, one that is exchanged matters most; a flag to stop may be any of the rest.
    FOR_EACH_BIT(i, loop->polled)
    if (end->accesses[i].effect != EFFECT_LOAD)
        return on_word(end, i, WAIT_POLL);
    unsigned lowest = __builtin_ctz(loop->polled);
    FOR_EACH_BIT(i, loop->polled)
    if (end->accesses[i].address.bits < end->accesses[lowest].address.bits)
        lowest = i;
    return on_word(end, lowest, WAIT_POLL);
}

static bool is_at_a_pause(struct disassembly *disassembly, uint64_t pc)
{
    const struct instruction *before =
        disassembly_at(disassembly, pc - instruction_set.pause_bytes);
    return disassembly_at(disassembly, pc)->operation == OP_PAUSE ||
           (before->operation == OP_PAUSE && instruction_end(before) == pc);
}

static struct spin judge_code(struct spins *spins, const struct site *site,
                              const struct capture *capture, const struct trace *trace)
{
    struct machine start;
    struct loop loop;
    machine_start(&start, spins->disassembly, capture);
    if (site->syscall != SYSCALL_NONE)
        start.registers[instruction_set.result_register] = value_known(0);
    machine_settle(&start);
    loop_find(&start, &loop);
    if (!site->has_waited && spins->credit_steps > 0)
        spins->credit_steps -= loop.steps;
    if (loop.read_below && instruction_set.has_red_zone && red_zone_recover(&start))
        loop_find(&start, &loop);

    struct spin spin = loop.found ? judge_loop(spins, &loop, trace) : (struct spin){WAIT_NONE};
    if (!spin.wait &&
        (site->syscall == SYS_sched_yield || is_at_a_pause(spins->disassembly, start.pc)))
        spin.wait = WAIT_POLL;
    return spin;
}

static struct spin judge_futex(struct spins *spins, struct site *site,
                               const struct capture *capture, const struct trace *trace)
{
    uint64_t word = futex_waited_on(capture);
    if (!word)
        return (struct spin){WAIT_NONE};
    if (!site->is_futex_lock && is_worth_a_look(spins, site)) {
        site->is_rwlock = libc_rwlock_call(trace) == RWLOCK_LOCK;
        site->is_futex_lock = site->is_rwlock || futex_is_lock(spins->disassembly, capture, trace);
    }
    word = site->is_rwlock ? libc_rwlock_of_futex(word, futex_expected_value(capture)) : word;
    return (struct spin){site->is_futex_lock ? WAIT_FUTEX_LOCK : WAIT_FUTEX_OTHER, word, word,
                         sizeof(uint32_t)};
}

static bool backs_off(struct spins *spins, const struct trace *trace)
{
    if (g_hash_table_size(spins->retries) >= SITE_LIMIT)
        g_hash_table_remove_all(spins->retries);
    for (size_t i = trace->first_user + 1; i < MIN(trace->count, trace->first_user + RETRY_FRAMES);
         i++) {
        void *key = GSIZE_TO_POINTER(trace->frames[i].pc);
        int known = GPOINTER_TO_INT(g_hash_table_lookup(spins->retries, key));
        if (!known) {
            known = 1 + (trace->frames[i].is_return &&
                         retry_surrounds(spins->disassembly, trace->frames[i].pc));
            g_hash_table_insert(spins->retries, key, GINT_TO_POINTER(known));
        }
        if (known > 1)
            return true;
    }
    return false;
}

struct spin spins_judge(struct spins *spins, const struct capture *capture,
                        const struct trace *trace)
{
    const uint64_t needed = REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp);
    struct spin spin = {WAIT_NONE};
    if ((capture->registers.known & needed) != needed || trace->first_user == trace->count)
        return spin;
    spins->samples++;
    spins->credit_steps = MIN(spins->credit_steps + STEPS_EARNED, STEPS_SAVED);
    struct site *site = find_site(spins, capture, trace);
    if (site->syscall == SYS_futex) {
        spin = judge_futex(spins, site, capture, trace);
    } else if ((site->syscall == SYSCALL_NONE || site->syscall == SYS_sched_yield) &&
               is_worth_a_look(spins, site) &&
               !disassembly_is_vdso(spins->disassembly, capture->registers.value[arch.pc])) {
        spin = judge_code(spins, site, capture, trace);
        if (spin.wait != WAIT_NONE && !site->has_waited) {
            site->has_waited = true;
            site->is_rwlock = libc_rwlock_call(trace) != RWLOCK_NONE;
        }
        // Its loops go round several words, and nothing says which one the lock begins with.
        if (site->is_rwlock)
            spin = (struct spin){spin.wait};
    }
    bool pauses = spin.wait == WAIT_POLL && !spin.word;
    bool sleeps = site->syscall == SYS_nanosleep ||
                  (spin.wait == WAIT_FUTEX_OTHER && futex_has_timeout(capture));
    if ((pauses || sleeps) && backs_off(spins, trace))
        return (struct spin){site->syscall == SYSCALL_NONE ? WAIT_SPIN : WAIT_YIELD};
    return spin;
}
