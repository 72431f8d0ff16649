#include "profiler/stacks/spin/loop.h"

#define STEP_LIMIT 4000
#define WORK_LIMIT 24   // instructions in a round: enough to work out a back-off
#define STORE_LIMIT 2   // enough to count the rounds
#define SHARED_LIMIT 10 // accesses to shared memory on a path
#define ATTEMPT_LIMIT 4 // words

struct search {
    const struct machine *start;
    struct loop *loop;
    struct attempt {
        uint64_t word;
        bool takes;            // else it only raises it
    } attempts[ATTEMPT_LIMIT]; // that some path makes
    size_t attempt_count;
    bool read_below;
};

static uint32_t with_effect(const struct machine *machine, enum effect effect)
{
    uint32_t set = 0;
    FOR_EACH_BIT(i, machine->shared)
    if (machine->accesses[i].effect == effect)
        set |= UINT32_C(1) << i;
    return set;
}

// The accesses that go to the same word as one of `set`.
static uint32_t on_same_words(const struct machine *machine, uint32_t set)
{
    uint32_t same = set;
    FOR_EACH_BIT(i, set)
    FOR_EACH_BIT(other, machine->shared)
    if (machine->accesses[other].address.bits == machine->accesses[i].address.bits)
        same |= UINT32_C(1) << other;
    return same;
}

// A thread that writes what it tests, or takes a ticket, is getting somewhere.
static bool makes_progress(const struct machine *machine)
{
    const struct conduct *conduct = &machine->conduct;
    uint32_t stores = with_effect(machine, EFFECT_STORE), takes = with_effect(machine, EFFECT_TAKE);
    uint32_t releases = stores | with_effect(machine, EFFECT_CLAIM);
    return __builtin_popcount(stores) > STORE_LIMIT ||
           __builtin_popcount(machine->shared) > SHARED_LIMIT ||
           with_effect(machine, EFFECT_TICKET) ||
           on_same_words(machine, stores) & conduct->tested ||
           on_same_words(machine, releases) & takes;
}

static void note_attempts(const struct machine *machine, struct search *search)
{
    const struct conduct *conduct = &machine->conduct;
    // One that was compared with another shared word is the head of a queue, not a count of
    // readers.
    uint32_t raises =
        with_effect(machine, EFFECT_RAISE) & ~on_same_words(machine, conduct->tested_together);
    FOR_EACH_BIT(i, (with_effect(machine, EFFECT_TAKE) | raises) & conduct->tested)
    {
        uint64_t word = machine->accesses[i].address.bits;
        search->loop->swaps |= machine->accesses[i].instruction->operation == OP_SWAP;
        size_t n = 0;
        while (n < search->attempt_count && search->attempts[n].word != word)
            n++;
        if (n == ATTEMPT_LIMIT)
            continue;
        search->attempt_count = MAX(search->attempt_count, n + 1);
        search->attempts[n].word = word;
        search->attempts[n].takes |= machine->accesses[i].effect == EFFECT_TAKE;
    }
}

static uint32_t polled_words(const struct machine *machine)
{
    uint32_t polled = machine->conduct.tested & machine->shared;
    FOR_EACH_BIT(i, machine->conduct.tested_simply & ~machine->shared)
    if (!machine_wrote(machine, machine->accesses[i].address.bits) &&
        machine->accesses[i].address.bits >= machine->stack_address)
        polled |= UINT32_C(1) << i;
    return polled;
}

// A retried update is not a wait, and neither is an exchange whose answer is not looked at.
static bool only_waits(const struct machine *machine)
{
    const struct conduct *conduct = &machine->conduct;
    uint32_t exchanges = with_effect(machine, EFFECT_TAKE) | with_effect(machine, EFFECT_CLAIM);
    uint32_t updates = with_effect(machine, EFFECT_RAISE);
    FOR_EACH_BIT(i, with_effect(machine, EFFECT_UPDATE))
    if (!conduct->pauses && !conduct->yields)
        updates |= UINT32_C(1) << i;
    return !(conduct->touched & updates) && !(conduct->touched & exchanges & ~conduct->tested);
}

static enum visit end_round(struct machine *machine, struct search *search)
{
    uint32_t polled = polled_words(machine);
    if (!polled) // it is in an inner loop
        return VISIT_GO_ON;
    if (machine->laps.count++ == 0 || (machine->conduct.is_unsettled && machine->laps.count == 2)) {
        machine->laps.seen = machine->conduct.touched;
        machine->conduct = (struct conduct){0};
        return VISIT_GO_ON;
    }
    struct loop *loop = search->loop;
    if (!(polled & ~machine->laps.seen) && !machine->conduct.is_unsettled && only_waits(machine) &&
        (!loop->found || machine->steps < loop->end.steps)) {
        loop->found = true;
        loop->end = *machine;
        loop->polled = polled;
    }
    return VISIT_END_PATH;
}

// A loop that compares a word with a value of its own, and may then raise it, is keeping a maximum.
// One that waits to raise it compares it with a constant, or pauses.
static bool waits_to_raise(const struct conduct *conduct, unsigned access)
{
    return conduct->pauses || conduct->yields || conduct->tested_simply & UINT32_C(1) << access;
}

static void find_contested(struct search *search)
{
    struct loop *loop = search->loop;
    loop->contested = 0;
    FOR_EACH_BIT(i, loop->polled)
    for (size_t n = 0; n < search->attempt_count; n++)
        if (search->attempts[n].word == loop->end.accesses[i].address.bits &&
            (search->attempts[n].takes || waits_to_raise(&loop->end.conduct, i)))
            loop->contested |= UINT32_C(1) << i;
}

static enum visit visit(struct machine *machine, const struct instruction *next, void *data)
{
    struct search *search = data;
    const struct machine *start = search->start;
    search->read_below |= machine->read_below;
    if (machine->moved || machine->conduct.work > WORK_LIMIT)
        return VISIT_END_PATH;
    if (next->operation == OP_SYSCALL && instruction_end(next) != start->pc)
        return machine_yields(machine, next) ? VISIT_GO_ON : VISIT_END_PATH;
    bool is_back = machine->pc == start->pc && machine->calls == start->calls && machine->steps;
    if (machine->shared && (is_back || next->operation == OP_BRANCH)) {
        if (makes_progress(machine))
            return VISIT_END_PATH;
        // The branch is about to test what the flags came from.
        machine->conduct.tested |=
            next->operation == OP_BRANCH && !is_back ? machine->flags.sources : 0;
        note_attempts(machine, search);
    }
    return is_back ? end_round(machine, search) : VISIT_GO_ON;
}

bool loop_find(const struct machine *start, struct loop *loop)
{
    // Short paths first, so that the ways out of the loop do not use up the steps.
    static const unsigned path_steps[] = {48, 160, 640};
    struct search search = {start, loop};
    struct exploration exploration = {visit, &search, .steps_left = STEP_LIMIT, .was_cut = true};
    loop->found = loop->swaps = false;
    loop->polled = loop->contested = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(path_steps) && exploration.was_cut && !loop->contested;
         i++) {
        struct machine machine = *start;
        exploration.path_steps = path_steps[i];
        exploration.was_cut = false;
        machine_explore(&machine, &exploration);
        find_contested(&search);
    }
    loop->steps = STEP_LIMIT - exploration.steps_left;
    loop->read_below = search.read_below;
    return loop->found;
}
