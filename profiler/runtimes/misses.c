#include "profiler/runtimes/misses.h"

#include "profiler/notes.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/usdt.h"
#include "profiler/runtimes/site.h"

static const struct directive *first_choice(const struct directive *directive)
{
    while (directive->fallback_for)
        directive = directive->fallback_for;
    return directive;
}

static bool is_excused(const struct probe_plan *plan, const struct directive *directive)
{
    for (guint i = 0; i < plan->in_force->len; i++) {
        const struct directive *other = plan->in_force->pdata[i];
        if (other != directive && first_choice(other) == first_choice(directive))
            return true;
    }
    for (char **symbol = directive->needs; symbol && *symbol; symbol++)
        if (!lookup_has_symbol(plan->binary, *symbol))
            return true;
    return false;
}

// Appends a phrase if the binary lacks the function.
static void check_function(struct binary *binary, const char *name, GString *faults)
{
    g_autoptr(GArray) functions = lookup_functions(binary, name);
    if (functions->len)
        return;
    g_autoptr(GPtrArray) binaries = g_ptr_array_new();
    g_ptr_array_add(binaries, binary);
    g_autofree char *near = lookup_near_names(binaries, name);
    if (near)
        g_string_append_printf(faults, " There is no function %s; did you mean %s?", name, near);
    else
        g_string_append_printf(faults, " There is no function %s.", name);
}

static void check_site(struct binary *binary, const char *text, GString *faults)
{
    g_auto(Site) site = {0};
    site_parse(text, &site, NULL);
    if (site.kind == SITE_USDT) {
        g_autoptr(GArray) sites = usdt_find(binary, site.name);
        if (sites->len == 0)
            g_string_append_printf(faults, " There is no probe %s.", text);
    } else {
        check_function(binary, site.name, faults);
        if (site.caller)
            check_function(binary, site.caller, faults);
    }
}

static void note_directive(const struct probe_plan *plan, const struct directive *directive,
                           struct writer *writer)
{
    char **functions[] = {directive->function, directive->sync};
    char **sites[] = {directive->begin, directive->sync_end, directive->restart, directive->end,
                      directive->at};
    g_autoptr(GString) faults = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        for (char **name = functions[i]; name && *name; name++)
            check_function(plan->binary, *name, faults);
    for (size_t i = 0; i < G_N_ELEMENTS(sites); i++)
        for (char **site = sites[i]; site && *site; site++)
            check_site(plan->binary, *site, faults);
    bool is_used = g_ptr_array_find(plan->in_force, directive, NULL);
    if (faults->len || !is_used)
        writer_add_note(
            writer, is_used ? &note_runtime_partly_used : &note_runtime_not_used, 0, NONE,
            directive->title, NOTE_TEXT("file", binary_path(plan->binary)),
            NOTE_TEXT("faults", faults->len ? faults->str
                                            : " What it names cannot be probed or read there."));
}

void misses_note(const struct probe_plan *plan, const struct runtime *runtime,
                 struct writer *writer)
{
    for (guint i = 0; i < runtime->directives->len; i++)
        if (!is_excused(plan, runtime->directives->pdata[i]))
            note_directive(plan, runtime->directives->pdata[i], writer);
}
