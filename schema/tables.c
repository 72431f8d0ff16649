#include "schema/tables.h"

#include "schema/recording.h"

// clang-format off
#define COLUMN(row, field, ...) {#field, offsetof(struct row, field), __VA_ARGS__}
#define OWN_ID(row)              COLUMN(row, id, COLUMN_ID)
#define REF(row, field, table)   COLUMN(row, field, COLUMN_ID, .refers = TABLE_##table)
#define INT(row, field)          COLUMN(row, field, COLUMN_INT)
#define ADDRESS(row, field)      COLUMN(row, field, COLUMN_ADDRESS)
#define REAL(row, field)         COLUMN(row, field, COLUMN_REAL)
#define TEXT(row, field)         COLUMN(row, field, COLUMN_TEXT)
#define NEEDED(row, field)       COLUMN(row, field, COLUMN_TEXT, .required = true)
#define WORD(row, field, names)  COLUMN(row, field, COLUMN_WORD, .words = names)
#define CODE(row, field, last)   COLUMN(row, field, COLUMN_CODE, .code_count = (last) + 1)

#define COLUMNS(...) .columns = (const struct column[]){__VA_ARGS__, {0}}
#define ROWS(row, array) \
    .row_bytes = sizeof(struct row), .rows_offset = offsetof(struct recording, array), \
    .count_offset = offsetof(struct recording, row##_count)
#define INDEXED .has_id = true, .indexed = true
#define INSTANTS(lost) .timed = true, .detail = true, .source = lost
#define INTERVALS(lost) INSTANTS(lost), .interval = true

const struct table tables[TABLE_COUNT] = {
    [TABLE_RECORDING] = {"recording", .row_bytes = sizeof(struct header),
        .has_id = true,
        COLUMNS(OWN_ID(header), NEEDED(header, version), NEEDED(header, origin),
                TEXT(header, subject), TEXT(header, host), TEXT(header, kernel),
                INT(header, clock_ns), INT(header, wall_ns), INT(header, start_ns),
                INT(header, end_ns), INT(header, complete), INT(header, cost_ns))},
    [TABLE_PROCESS] = {"process", ROWS(process, processes), INDEXED,
        COLUMNS(OWN_ID(process), INT(process, pid), INT(process, start_ticks),
                INT(process, exec_number), REF(process, parent_id, PROCESS), TEXT(process, name),
                TEXT(process, runtime), INT(process, start_ns), INT(process, end_ns),
                INT(process, cpu_ns))},
    [TABLE_THREAD] = {"thread", ROWS(thread, threads), INDEXED,
        COLUMNS(OWN_ID(thread), REF(thread, process_id, PROCESS), INT(thread, tid),
                TEXT(thread, name), INT(thread, start_ns), INT(thread, end_ns))},
    [TABLE_MODULE] = {"module", ROWS(module, modules), INDEXED,
        COLUMNS(OWN_ID(module), WORD(module, kind, module_kind_names), NEEDED(module, path),
                TEXT(module, build_id))},
    [TABLE_SYMBOL] = {"symbol", ROWS(symbol, symbols), INDEXED,
        COLUMNS(OWN_ID(symbol), REF(symbol, module_id, MODULE), NEEDED(symbol, name),
                TEXT(symbol, raw_name))},
    [TABLE_SOURCE_FILE] = {"source_file", ROWS(source_file, source_files), INDEXED,
        COLUMNS(OWN_ID(source_file), NEEDED(source_file, path))},
    [TABLE_FRAME] = {"frame", ROWS(frame, frames), INDEXED,
        COLUMNS(OWN_ID(frame), REF(frame, module_id, MODULE), ADDRESS(frame, address))},
    [TABLE_STACK] = {"stack", ROWS(stack, stacks), INDEXED,
        COLUMNS(OWN_ID(stack), REF(stack, parent_id, STACK), REF(stack, frame_id, FRAME),
                CODE(stack, mark, STACK_GUESSED))},
    [TABLE_EVENT] = {"event", ROWS(event, events), INDEXED,
        COLUMNS(OWN_ID(event), WORD(event, kind, event_kind_names), NEEDED(event, name),
                NEEDED(event, unit))},
    [TABLE_SERIES] = {"series", ROWS(series, series), INDEXED,
        COLUMNS(OWN_ID(series), REF(series, process_id, PROCESS), NEEDED(series, name),
                TEXT(series, detail), WORD(series, kind, series_kind_names), TEXT(series, unit),
                REAL(series, scale))},
    [TABLE_FRAME_NAME] = {"frame_name", ROWS(frame_name, frame_names),
        COLUMNS(REF(frame_name, frame_id, FRAME), INT(frame_name, depth),
                REF(frame_name, symbol_id, SYMBOL), REF(frame_name, file_id, SOURCE_FILE),
                INT(frame_name, line))},
    [TABLE_FRAME_RULE] = {"frame_rule", ROWS(frame_rule, frame_rules),
        COLUMNS(NEEDED(frame_rule, runtime), WORD(frame_rule, role, role_names),
                TEXT(frame_rule, symbol), TEXT(frame_rule, module))},
    [TABLE_ADVICE] = {"advice", ROWS(advice, advice),
        COLUMNS(NEEDED(advice, runtime), NEEDED(advice, topic), NEEDED(advice, text))},
    [TABLE_LOCK_NAME] = {"lock_name", ROWS(lock_name, lock_names),
        COLUMNS(REF(lock_name, process_id, PROCESS), ADDRESS(lock_name, address),
                NEEDED(lock_name, name))},
    [TABLE_NOTE] = {"note", ROWS(note, notes),
        .timed = true,
        COLUMNS(INT(note, time_ns), REF(note, process_id, PROCESS),
                WORD(note, kind, note_kind_names), NEEDED(note, text))},
    [TABLE_PROCESSORS] = {"processors", ROWS(processors, processors),
        .timed = true,
        COLUMNS(INT(processors, time_ns), REF(processors, process_id, PROCESS),
                INT(processors, count), WORD(processors, source, processors_source_names))},
    [TABLE_COVERAGE] = {"coverage", ROWS(coverage, coverage),
        .has_id = true,
        COLUMNS(OWN_ID(coverage), REF(coverage, process_id, PROCESS),
                WORD(coverage, source, source_names), WORD(coverage, evidence, evidence_names),
                INT(coverage, start_ns), INT(coverage, end_ns), INT(coverage, period_ns))},
    [TABLE_LOSS] = {"loss", ROWS(loss, losses),
        .timed = true, .interval = true,
        COLUMNS(INT(loss, start_ns), INT(loss, end_ns), WORD(loss, source, source_names),
                INT(loss, count))},
    [TABLE_SAMPLE] = {"sample", ROWS(sample, samples),
        INSTANTS(SOURCE_SAMPLES),
        COLUMNS(INT(sample, time_ns), REF(sample, thread_id, THREAD), REF(sample, event_id, EVENT),
                INT(sample, weight), REF(sample, stack_id, STACK), ADDRESS(sample, address),
                CODE(sample, wait, WAIT_QUEUE))},
    [TABLE_SWITCH] = {"switch", ROWS(transition, transitions),
        INSTANTS(SOURCE_SWITCHES),
        COLUMNS(INT(transition, time_ns), REF(transition, thread_id, THREAD),
                CODE(transition, state, STATE_WOKEN))},
    [TABLE_THREAD_TIME] = {"thread_time", ROWS(thread_time, thread_times),
        INTERVALS(SOURCE_THREAD_TIMES),
        COLUMNS(INT(thread_time, start_ns), INT(thread_time, end_ns),
                REF(thread_time, thread_id, THREAD), INT(thread_time, cpu_ns),
                INT(thread_time, runqueue_ns))},
    [TABLE_THROTTLE] = {"throttle", ROWS(throttle, throttles),
        INTERVALS(SOURCE_THROTTLE),
        COLUMNS(INT(throttle, start_ns), INT(throttle, end_ns), REF(throttle, process_id, PROCESS),
                INT(throttle, throttled_ns), INT(throttle, quota_ns), INT(throttle, period_ns))},
    [TABLE_PAUSE] = {"pause", ROWS(pause, pauses),
        INTERVALS(SOURCE_PAUSES),
        COLUMNS(INT(pause, start_ns), INT(pause, end_ns), INT(pause, sync_end_ns),
                REF(pause, process_id, PROCESS), REF(pause, thread_id, THREAD),
                WORD(pause, scope, scope_names), REF(pause, stack_id, STACK), TEXT(pause, cause),
                INT(pause, sync_start_ns))},
    [TABLE_STALL] = {"stall", ROWS(stall, stalls),
        INTERVALS(SOURCE_PAUSES),
        COLUMNS(INT(stall, start_ns), INT(stall, end_ns), REF(stall, thread_id, THREAD),
                WORD(stall, kind, kind_names), REF(stall, stack_id, STACK))},
    [TABLE_READING] = {"reading", ROWS(reading, readings),
        .timed = true,
        COLUMNS(INT(reading, time_ns), REF(reading, series_id, SERIES), REAL(reading, value),
                INT(reading, enabled_ns), INT(reading, running_ns))},
    [TABLE_EXPIRY] = {"expiry", ROWS(expiry, expiries), .has_id = true,
        COLUMNS(OWN_ID(expiry), INT(expiry, start_ns), INT(expiry, end_ns))},
};
// clang-format on

char *table_column_list(const struct table *table)
{
    GString *list = g_string_new(NULL);
    for (const struct column *column = table->columns; column->name; column++)
        g_string_append_printf(list, "%s%s", list->len ? "," : "", column->name);
    return g_string_free(list, false);
}

size_t table_column_count(const struct table *table)
{
    size_t count = 0;
    while (table->columns[count].name)
        count++;
    return count;
}

struct span table_row_times(const struct table *table, const void *row)
{
    return (struct span){FIELD(const int64_t, row, &table->columns[0]),
                         FIELD(const int64_t, row, &table->columns[table->interval])};
}
