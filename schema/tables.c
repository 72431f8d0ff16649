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
#define WORD(row, field, names)  WORD_OR(row, field, names, LEAVE_OUT)
#define WORD_OR(row, field, names, other) \
    COLUMN(row, field, COLUMN_WORD, .words = names, .otherwise = other)
#define CODE(row, field, last, other) \
    COLUMN(row, field, COLUMN_CODE, .code_count = (last) + 1, .otherwise = other)

#define LATER(format, row, field, type, sql) \
    COLUMN(row, field, COLUMN_##type, .since = format, .formerly = sql)

// Notes of format 1 are sentences that will never change. Two kinds of them matter to the code.
#define FORMER_CODE "iif(kind = 'limit' AND instr(text, 'pauses'), 'pauses', NULL)"
#define FORMER_SHARED_TEXT \
    "substr(text, 1, nullif(instr(text, 'left out: line '), 0) - 1) || 'left out.'"

#define COLUMNS(...) .columns = (const struct column[]){__VA_ARGS__, {0}}
#define ROWS(row, array) \
    .row_bytes = sizeof(struct row), .rows_offset = offsetof(struct recording, array), \
    .count_offset = offsetof(struct recording, row##_count)
#define INDEXED .has_id = true, .indexed = true
#define INTERNED INDEXED, .interned = true
#define INSTANTS(lost) .timed = true, .detail = true, .source = lost
#define INTERVALS(lost) INSTANTS(lost), .interval = true

const struct table tables[TABLE_COUNT] = {
    [TABLE_RECORDING] = {"recording", .row_bytes = sizeof(struct header),
        .has_id = true,
        COLUMNS(OWN_ID(header), NEEDED(header, version), NEEDED(header, origin),
                TEXT(header, subject), TEXT(header, host), TEXT(header, kernel),
                INT(header, clock_ns), INT(header, wall_ns), INT(header, start_ns),
                INT(header, end_ns), INT(header, complete), INT(header, cost_ns),
                LATER(2, header, engine, TEXT, "iif(origin = 'record', 'perf', NULL)"),
 LATER(2, header, cost_base_ns, INT, "NULL"))},
    [TABLE_PROCESS] = {"process", ROWS(process, processes), INDEXED,
        COLUMNS(OWN_ID(process), INT(process, pid), INT(process, start_ticks),
                INT(process, exec_number), REF(process, parent_id, PROCESS), TEXT(process, name),
                TEXT(process, runtime), INT(process, start_ns), INT(process, end_ns),
                INT(process, cpu_ns))},
    [TABLE_THREAD] = {"thread", ROWS(thread, threads), INDEXED,
        COLUMNS(OWN_ID(thread), REF(thread, process_id, PROCESS), INT(thread, tid),
                TEXT(thread, name), INT(thread, start_ns), INT(thread, end_ns))},
    [TABLE_MODULE] = {"module", ROWS(module, modules), INTERNED,
        COLUMNS(OWN_ID(module), WORD_OR(module, kind, module_kind_names, MODULE_UNKNOWN),
                NEEDED(module, path), TEXT(module, build_id))},
    [TABLE_SYMBOL] = {"symbol", ROWS(symbol, symbols), INTERNED,
        COLUMNS(OWN_ID(symbol), REF(symbol, module_id, MODULE), NEEDED(symbol, name),
                TEXT(symbol, raw_name))},
    [TABLE_SOURCE_FILE] = {"source_file", ROWS(source_file, source_files), INTERNED,
        COLUMNS(OWN_ID(source_file), NEEDED(source_file, path))},
    [TABLE_FRAME] = {"frame", ROWS(frame, frames), INTERNED,
        COLUMNS(OWN_ID(frame), REF(frame, module_id, MODULE), ADDRESS(frame, address))},
    [TABLE_STACK] = {"stack", ROWS(stack, stacks), INTERNED,
        COLUMNS(OWN_ID(stack), REF(stack, parent_id, STACK), REF(stack, frame_id, FRAME),
                CODE(stack, mark, STACK_GUESSED, STACK_GUESSED))},
    [TABLE_OUTSIDER] = {"outsider", ROWS(outsider, outsiders), .since = 2, INTERNED,
        COLUMNS(OWN_ID(outsider), INT(outsider, pid), NEEDED(outsider, name),
                TEXT(outsider, cgroup), LATER(2, outsider, is_recorder, INT, "0"))},
    [TABLE_RESOURCE] = {"resource", ROWS(resource, resources), .since = 2, INTERNED,
        COLUMNS(OWN_ID(resource), WORD_OR(resource, kind, resource_kind_names, RESOURCE_OTHER),
                TEXT(resource, name))},
    [TABLE_EVENT] = {"event", ROWS(event, events), INDEXED,
        COLUMNS(OWN_ID(event), WORD_OR(event, kind, event_kind_names, EVENT_OTHER),
                NEEDED(event, name), NEEDED(event, unit))},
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
    [TABLE_SHARED_LOCK] = {"shared_lock", ROWS(shared_lock, shared_locks), .since = 2,
        .timed = true,
        COLUMNS(INT(shared_lock, time_ns), REF(shared_lock, process_id, PROCESS),
                ADDRESS(shared_lock, address), INT(shared_lock, device),
                INT(shared_lock, inode), INT(shared_lock, offset))},
    [TABLE_NOTE] = {"note", ROWS(note, notes),
        .timed = true,
        COLUMNS(INT(note, time_ns), REF(note, process_id, PROCESS),
                WORD_OR(note, kind, note_kind_names, NOTE_WARNING), NEEDED(note, text),
                LATER(2, note, code, TEXT, FORMER_CODE), LATER(2, note, subject, TEXT, NULL),
                LATER(2, note, figures, TEXT, NULL),
                LATER(2, note, shared_text, TEXT, FORMER_SHARED_TEXT))},
    [TABLE_PROCESSORS] = {"processors", ROWS(processors, processors),
        .timed = true,
        COLUMNS(INT(processors, time_ns), REF(processors, process_id, PROCESS),
                INT(processors, count), WORD(processors, source, processors_source_names))},
    [TABLE_COVERAGE] = {"coverage", ROWS(coverage, coverage),
        .has_id = true,
        COLUMNS(OWN_ID(coverage), REF(coverage, process_id, PROCESS),
                WORD(coverage, source, source_names), WORD(coverage, evidence, evidence_names),
                INT(coverage, start_ns), INT(coverage, end_ns), INT(coverage, period_ns),
                LATER(2, coverage, threshold_ns, INT, NULL))},
    [TABLE_LOSS] = {"loss", ROWS(loss, losses),
        .timed = true, .interval = true,
        COLUMNS(INT(loss, start_ns), INT(loss, end_ns), WORD(loss, source, source_names),
                INT(loss, count))},
    [TABLE_SAMPLE] = {"sample", ROWS(sample, samples),
        INSTANTS(SOURCE_SAMPLES),
        COLUMNS(INT(sample, time_ns), REF(sample, thread_id, THREAD), REF(sample, event_id, EVENT),
                INT(sample, weight), REF(sample, stack_id, STACK), ADDRESS(sample, address),
                CODE(sample, wait, WAIT_OWNED, WAIT_FUTEX_OTHER))},
    [TABLE_SWITCH] = {"switch", ROWS(transition, transitions),
        INSTANTS(SOURCE_SWITCHES),
        COLUMNS(INT(transition, time_ns), REF(transition, thread_id, THREAD),
                CODE(transition, state, STATE_WOKEN, STATE_UNKNOWN))},
    [TABLE_THREAD_TIME] = {"thread_time", ROWS(thread_time, thread_times),
        INTERVALS(SOURCE_THREAD_TIMES),
        COLUMNS(INT(thread_time, start_ns), INT(thread_time, end_ns),
                REF(thread_time, thread_id, THREAD), INT(thread_time, cpu_ns),
                INT(thread_time, runqueue_ns), LATER(2, thread_time, preempted_ns, INT, NULL))},
    [TABLE_LONG_WAIT] = {"long_wait", ROWS(long_wait, long_waits), .since = 2,
        INTERVALS(SOURCE_LONG_WAITS),
        COLUMNS(INT(long_wait, start_ns), INT(long_wait, end_ns), REF(long_wait, thread_id, THREAD),
                WORD(long_wait, state, off_cpu_names), REF(long_wait, stack_id, STACK),
                TEXT(long_wait, syscall), ADDRESS(long_wait, address), INT(long_wait, descriptor),
                REF(long_wait, resource_id, RESOURCE),
                WORD_OR(long_wait, ended_by, ended_by_names, ENDED_BY_UNKNOWN),
                REF(long_wait, by_thread_id, THREAD), REF(long_wait, by_outsider_id, OUTSIDER),
                REF(long_wait, by_stack_id, STACK))},
    [TABLE_LOCK_WAIT] = {"lock_wait", ROWS(lock_wait, lock_waits), .since = 2,
        INTERVALS(SOURCE_KERNEL_LOCKS),
        COLUMNS(INT(lock_wait, start_ns), INT(lock_wait, end_ns), INT(lock_wait, weight_ns),
                WORD(lock_wait, source, source_names),
                REF(lock_wait, process_id, PROCESS), REF(lock_wait, thread_id, THREAD),
                ADDRESS(lock_wait, address), REF(lock_wait, resource_id, RESOURCE),
                REF(lock_wait, stack_id, STACK), REF(lock_wait, holder_thread_id, THREAD),
                REF(lock_wait, holder_stack_id, STACK),
                WORD_OR(lock_wait, holder_evidence, known_by_names, KNOWN_BY_NONE))},
    [TABLE_TURN] = {"turn", ROWS(long_turn, long_turns), .since = 2,
        INTERVALS(SOURCE_TURNS),
        COLUMNS(INT(long_turn, start_ns), INT(long_turn, end_ns),
                REF(long_turn, thread_id, THREAD))},
    [TABLE_REQUEST] = {"request", ROWS(exchange, exchanges), .since = 2,
        INTERVALS(SOURCE_REQUESTS),
        COLUMNS(INT(exchange, start_ns), INT(exchange, end_ns), INT(exchange, last_arrival_ns),
                INT(exchange, read_ns), REF(exchange, process_id, PROCESS),
                REF(exchange, listener_id, RESOURCE), INT(exchange, connection),
                REF(exchange, reader_id, THREAD), REF(exchange, sender_id, THREAD),
                WORD_OR(exchange, outcome, request_outcome_names, REQUEST_UNKNOWN),
                LATER(2, exchange, quick_before, INT, NULL))},
    [TABLE_RESUMPTION] = {"resumption", ROWS(resumption, resumptions), .since = 2,
        INTERVALS(SOURCE_REQUESTS),
        COLUMNS(INT(resumption, start_ns), INT(resumption, end_ns), INT(resumption, arrival_ns),
                INT(resumption, read_ns), INT(resumption, replied_ns),
                REF(resumption, process_id, PROCESS), REF(resumption, listener_id, RESOURCE),
                INT(resumption, connection), REF(resumption, reader_id, THREAD),
                REF(resumption, sender_id, THREAD), INT(resumption, number),
                INT(resumption, weight), INT(resumption, quick_before))},
    [TABLE_HISTOGRAM] = {"histogram", ROWS(histogram_bucket, histogram_buckets), .since = 2,
        INTERVALS(SOURCE_REQUESTS),
        COLUMNS(INT(histogram_bucket, start_ns), INT(histogram_bucket, end_ns),
                WORD(histogram_bucket, source, source_names),
                REF(histogram_bucket, process_id, PROCESS),
                REF(histogram_bucket, thread_id, THREAD),
                REF(histogram_bucket, resource_id, RESOURCE), INT(histogram_bucket, low_ns),
                INT(histogram_bucket, high_ns), INT(histogram_bucket, count),
                INT(histogram_bucket, total_ns))},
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

struct loss table_row_loss(const struct table *table, const void *row)
{
    struct span times = table_row_times(table, row);
    if (times.start_ns == NONE)
        times = (struct span){0, 0};
    struct loss loss = {table->source, times.start_ns, MIN(times.end_ns, INT64_MAX - 1) + 1, 1};
    for (const struct column *column = table->columns; column->name; column++)
        if (column->words == source_names && FIELD(const int, row, column) != LEAVE_OUT)
            loss.source = FIELD(const int, row, column);
    return loss;
}
