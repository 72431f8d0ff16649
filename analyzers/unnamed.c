#include "analyzers/unnamed.h"

#include "analyzers/profile.h"
#include "analyzers/service.h"
#include "analyzers/timeline/timeline.h"

// A file is told of if it hides this share of the time on a CPU or blocked, and this much.
#define UNNAMED_SHARE 0.1
#define UNNAMED_LEAST_NS (20 * NS_PER_MS)
enum { MOST_FILES = 2 };
// In place of a module's id, since each generation of such code has its own.
enum { JIT = 0 };

static bool is_unnamed(const struct recording *recording, uint32_t symbol_id)
{
    const struct symbol *symbol = &recording->symbols[symbol_id];
    const struct module *module = &recording->modules[symbol->module_id];
    if (module->kind != MODULE_FILE)
        return symbol_is_unnamed_jit(recording, symbol_id);
    const char *slash = strrchr(module->path, '/'), *file = slash ? slash + 1 : module->path;
    return g_str_has_prefix(symbol->name, file) &&
           g_str_has_prefix(symbol->name + strlen(file), "+0x");
}

// Adds a stack's time to the file of the function that a report would name for it, if that has
// none.
static void add_stack(struct tally *modules, const struct recording *recording, struct share stack)
{
    uint32_t symbol_id = stack_site(recording, stack.id);
    uint32_t leaf_id = stack_leaf(recording, stack_in_user_space(recording, stack.id));
    // What a runtime does for a function that has a name needs none of its own.
    if (!symbol_is_own(recording, leaf_id) && stack_has_generated_code(recording, stack.id) &&
        !symbol_is_unnamed_jit(recording, symbol_id))
        return;
    if (!is_unnamed(recording, symbol_id))
        symbol_id = leaf_id;
    if (is_unnamed(recording, symbol_id))
        tally_add(modules,
                  symbol_is_unnamed_jit(recording, symbol_id)
                      ? JIT
                      : recording->symbols[symbol_id].module_id,
                  stack.ns);
}

// A new tally, by stack, of the time on a CPU and blocked.
static struct tally *busy_stacks(struct analysis *analysis)
{
    struct tally *stacks = tally_new();
    const struct tally *running = cpu_profile_of(analysis)->stacks;
    tally_spread(stacks, running, tally_total(running));
    const struct timeline *timeline = timeline_of(analysis->service->subject);
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        for (guint j = 0; lane->kinds & KIND_BIT(KIND_BLOCKED) && j < lane->segments->len; j++) {
            const struct segment *segment = &g_array_index(lane->segments, struct segment, j);
            if (segment->kind == KIND_BLOCKED)
                tally_add(stacks, segment->stack_id, span_length(segment_span(segment)));
        }
    }
    return stacks;
}

GPtrArray *unnamed_code(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    GPtrArray *warnings = facts_new();
    if (!analysis_is_live(analysis))
        return warnings;
    g_autoptr(Tally) stacks = busy_stacks(analysis);
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(Tally) modules = tally_new();
    for (guint i = 0; i < shares->len; i++)
        add_stack(modules, recording, g_array_index(shares, struct share, i));

    int64_t whole_ns = tally_total(stacks);
    g_autoptr(GArray) worst = tally_shares(modules);
    for (guint i = 0; i < MIN(worst->len, MOST_FILES); i++) {
        struct share share = g_array_index(worst, struct share, i);
        const struct module *module = &recording->modules[share.id];
        if (share.ns < MAX(UNNAMED_LEAST_NS, UNNAMED_SHARE * whole_ns))
            break;
        if (share.id == JIT)
            g_ptr_array_add(warnings,
                            FACT("unnamed-code.jit", figure_share("share", share.ns, whole_ns)));
        else
            g_ptr_array_add(warnings, FACT("unnamed-code", figure_text("file", module->path),
                                           figure_text("build_id", module->build_id),
                                           figure_share("share", share.ns, whole_ns)));
    }
    return warnings;
}
