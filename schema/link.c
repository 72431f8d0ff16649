#include "schema/link.h"

#include "schema/open_waits.h"
#include "schema/tables.h"

static void *row_at(const GArray *rows, const struct table *table, size_t index)
{
    return rows->data + index * table->row_bytes;
}

static uint32_t id_at(const GArray *rows, const struct table *table, size_t index)
{
    return FIELD(uint32_t, row_at(rows, table, index), &table->columns[0]);
}

static uint32_t index_of(const GArray *rows, const struct table *table, uint32_t id)
{
    size_t low = 0, high = rows->len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(id_at(rows, table, middle) <= id ? &low : &high) = middle;
    }
    return id_at(rows, table, low) == id ? (uint32_t)low : 0;
}

static void renumber_column(GArray *rows[TABLE_COUNT], enum table_id id,
                            const struct column *column)
{
    const GArray *targets = rows[column->refers];
    const struct table *target = &tables[column->refers];
    // Unless rows have expired, ids are their own indexes already.
    bool dense = id_at(targets, target, targets->len - 1) == targets->len - 1;
    for (size_t i = 0; i < rows[id]->len; i++) {
        uint32_t *reference = &FIELD(uint32_t, row_at(rows[id], &tables[id], i), column);
        if (!dense)
            *reference = index_of(targets, target, *reference);
        else if (*reference >= targets->len)
            *reference = 0;
    }
}

// A row about a process that is gone must not turn into a row about every process.
static void drop_orphans(GArray *rows[TABLE_COUNT], enum table_id id, size_t process_offset)
{
    const struct table *table = &tables[id];
    guint kept = 0;
    for (guint i = 0; i < rows[id]->len; i++) {
        const char *row = row_at(rows[id], table, i);
        uint32_t process_id = *(const uint32_t *)(row + process_offset);
        if (!process_id || index_of(rows[TABLE_PROCESS], &tables[TABLE_PROCESS], process_id))
            memmove(row_at(rows[id], table, kept++), row, table->row_bytes);
    }
    g_array_set_size(rows[id], kept);
}

static void renumber(GArray *rows[TABLE_COUNT])
{
    drop_orphans(rows, TABLE_COVERAGE, offsetof(struct coverage, process_id));
    drop_orphans(rows, TABLE_HISTOGRAM, offsetof(struct histogram_bucket, process_id));
    drop_orphans(rows, TABLE_NOTE, offsetof(struct note, process_id));
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        for (const struct column *column = tables[id].columns; column->name; column++)
            if (column->refers)
                renumber_column(rows, id, column);
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        for (uint32_t i = 0; tables[id].indexed && i < rows[id]->len; i++)
            FIELD(uint32_t, row_at(rows[id], &tables[id], i), &tables[id].columns[0]) = i;
}

static int compare_times(gconstpointer a, gconstpointer b, gpointer time_column)
{
    const struct column *column = time_column;
    int64_t left = FIELD(const int64_t, a, column), right = FIELD(const int64_t, b, column);
    return (left > right) - (left < right);
}

// A stable sort that needs no second copy: nearly all rows are in order, so the late ones are set
// aside, sorted, and merged back from the end.
static void sort_by_time(GArray *rows, const struct table *table)
{
    gpointer time = (gpointer)&table->columns[0];
    g_autoptr(GArray) late = g_array_new(false, false, table->row_bytes);
    size_t kept = 0;
    for (size_t i = 0; i < rows->len; i++) {
        const void *row = row_at(rows, table, i);
        if (kept > 0 && compare_times(row, row_at(rows, table, kept - 1), time) < 0)
            g_array_append_vals(late, row, 1);
        else if (kept++ != i)
            memcpy(row_at(rows, table, kept - 1), row, table->row_bytes);
    }
    g_array_sort_with_data(late, compare_times, time);
    for (size_t left = late->len; left > 0;) {
        void *to = row_at(rows, table, kept + left - 1);
        const void *from = row_at(late, table, left - 1);
        if (kept > 0 && compare_times(row_at(rows, table, kept - 1), from, time) > 0)
            from = row_at(rows, table, --kept);
        else
            left--;
        memcpy(to, from, table->row_bytes);
    }
}

static void fill_placeholders(GArray *rows[TABLE_COUNT])
{
    g_array_index(rows[TABLE_PROCESS], struct process, 0) = (struct process){.pid = NONE,
                                                                             .start_ticks = NONE,
                                                                             .exec_number = NONE,
                                                                             .start_ns = NONE,
                                                                             .end_ns = NONE,
                                                                             .cpu_ns = NONE};
    g_array_index(rows[TABLE_THREAD], struct thread, 0) =
        (struct thread){.tid = NONE, .start_ns = NONE, .end_ns = NONE};
    g_array_index(rows[TABLE_MODULE], struct module, 0).path = "[unknown]";
    g_array_index(rows[TABLE_SYMBOL], struct symbol, 0).name = "[unknown]";
    g_array_index(rows[TABLE_OUTSIDER], struct outsider, 0) =
        (struct outsider){.pid = NONE, .name = "[unknown]"};
    g_array_index(rows[TABLE_EVENT], struct event, 0) =
        (struct event){.name = "[unknown]", .unit = "events"};
    g_array_index(rows[TABLE_SERIES], struct series, 0) =
        (struct series){.name = "[unknown]", .kind = SERIES_GAUGE, .scale = 1};
}

static const char *module_file_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash ? slash + 1 : module->path;
}

// A frame that never got a name is called after its module and address.
static uint32_t symbol_for_nameless(GArray *rows[TABLE_COUNT], const struct frame *frame,
                                    GStringChunk *text)
{
    if (!frame->module_id)
        return 0;
    const struct module *module =
        &g_array_index(rows[TABLE_MODULE], struct module, frame->module_id);
    g_autofree char *name =
        g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", module_file_name(module), frame->address);
    struct symbol symbol = {rows[TABLE_SYMBOL]->len, frame->module_id,
                            g_string_chunk_insert(text, name)};
    g_array_append_val(rows[TABLE_SYMBOL], symbol);
    return symbol.id;
}

// The names arrive by frame and depth, and those whose frame is gone now say frame 0.
static void index_names(GArray *rows[TABLE_COUNT], GStringChunk *text)
{
    GArray *names = rows[TABLE_FRAME_NAME];
    struct frame *frames = (struct frame *)rows[TABLE_FRAME]->data;
    for (guint i = 0; i < names->len; i++) {
        uint32_t frame_id = g_array_index(names, struct frame_name, i).frame_id;
        if (frame_id && frames[frame_id].name_count++ == 0)
            frames[frame_id].first_name = i;
    }
    for (guint id = 0; id < rows[TABLE_FRAME]->len; id++) {
        if (frames[id].name_count)
            continue;
        struct frame_name name = {id, symbol_for_nameless(rows, &frames[id], text), .line = NONE};
        frames[id].first_name = names->len;
        frames[id].name_count = 1;
        g_array_append_val(names, name);
    }
}

static void apply_rule(struct recording *recording, const struct frame_rule *rule)
{
    g_autoptr(GPatternSpec) symbols = g_pattern_spec_new(rule->symbol ? rule->symbol : "*");
    g_autofree bool *in_module = g_new(bool, recording->module_count);
    for (size_t i = 0; i < recording->module_count; i++)
        in_module[i] = !rule->module || g_pattern_match_simple(
                                            rule->module, module_file_name(&recording->modules[i]));

    // Most rules begin with a plain letter, which spares nearly every symbol the whole match.
    char first = rule->symbol && !strchr("*?", rule->symbol[0]) ? rule->symbol[0] : '\0';
    for (size_t i = 1; i < recording->symbol_count; i++) {
        struct symbol *symbol = &recording->symbols[i];
        const char *spellings[] = {symbol->name, symbol->raw_name};
        for (size_t n = 0; n < 2 && spellings[n] && in_module[symbol->module_id]; n++)
            if ((!first || spellings[n][0] == first) &&
                g_pattern_spec_match_string(symbols, spellings[n]))
                symbol->roles |= ROLE_BIT(rule->role);
    }
}

static void link_symbols(struct recording *recording)
{
    for (size_t i = 0; i < recording->frame_rule_count; i++)
        apply_rule(recording, &recording->frame_rules[i]);

    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < recording->symbol_count; i++) {
        struct symbol *symbol = &recording->symbols[i];
        enum module_kind kind = recording->modules[symbol->module_id].kind;
        if (symbol->roles & ROLE_BIT(ROLE_OWN))
            symbol->roles &= ~ROLE_BIT(ROLE_RUNTIME);
        if (kind == MODULE_KERNEL || kind == MODULE_VDSO)
            symbol->roles |= ROLE_BIT(ROLE_RUNTIME);

        const struct symbol *first = g_hash_table_lookup(firsts, symbol->name);
        if (!first)
            g_hash_table_insert(firsts, (gpointer)symbol->name, symbol);
        symbol->canonical = first ? first->id : symbol->id;
    }
}

static void link_stacks(struct recording *recording)
{
    for (size_t i = 0; i < recording->frame_count; i++) {
        struct frame *frame = &recording->frames[i];
        const struct frame_name *names = &recording->frame_names[frame->first_name];
        for (size_t n = 0; n < frame->name_count; n++)
            frame->roles |= recording->symbols[names[n].symbol_id].roles;
    }
    for (size_t i = 1; i < recording->stack_count; i++) {
        struct stack *stack = &recording->stacks[i];
        if (stack->parent_id >= i) // only in a damaged file, where it would make walks endless
            stack->parent_id = 0;
        stack->roles =
            recording->frames[stack->frame_id].roles | recording->stacks[stack->parent_id].roles;
    }
}

// Analyzers multiply a period, and step by it. Only in a damaged file is one this long.
static void bound_periods(struct recording *recording)
{
    for (size_t i = 0; i < recording->coverage_count; i++)
        recording->coverage[i].period_ns = MIN(recording->coverage[i].period_ns, 86400 * NS_PER_S);
}

void link_recording(struct recording *recording, GArray *rows[TABLE_COUNT])
{
    renumber(rows);
    fill_placeholders(rows);
    index_names(rows, recording->text);
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        const struct table *table = &tables[id];
        if (table->timed)
            sort_by_time(rows[id], table);
        G_STRUCT_MEMBER(size_t, recording, table->count_offset) = rows[id]->len;
        G_STRUCT_MEMBER(gpointer, recording, table->rows_offset) =
            g_array_free(g_steal_pointer(&rows[id]), false);
    }
    link_symbols(recording);
    link_stacks(recording);
    bound_periods(recording);
    open_waits_settle(recording);
}
