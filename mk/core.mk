libstallscope_a_SOURCES += \
	schema/batch.c schema/batch.h \
	schema/db.c schema/db.h \
	schema/dictionary.c schema/dictionary.h \
	schema/expirer.c schema/expirer.h \
	schema/link.c schema/link.h \
	schema/reader.c schema/reader.h \
	schema/recording.c schema/recording.h \
	schema/tables.c schema/tables.h \
	schema/writer.c schema/writer.h \
	schema/embedded.h \
	schema/error.c schema/error.h \
	schema/rows.c schema/rows.h \
	schema/span.c schema/span.h \
	tools/command.c tools/command.h \
	tools/render/terminal_text.c tools/render/terminal_text.h

nodist_libstallscope_a_SOURCES += schema/schema_sql.c
BUILT_SOURCES += schema/schema_sql.c
EXTRA_DIST += schema/schema.sql
schema/schema_sql.c: schema/schema.sql build-aux/embed
	$(EMBED) schema_files $(srcdir)/schema/schema.sql


libstallscope_a_SOURCES += \
	profiler/budget.c \
	profiler/budget.h \
	profiler/events/attach.c \
	profiler/events/attach.h \
	profiler/events/clock.h \
	profiler/events/drain.c \
	profiler/events/drain.h \
	profiler/events/perf.c \
	profiler/events/perf.h \
	profiler/events/queue.c \
	profiler/events/queue.h \
	profiler/events/record.c \
	profiler/events/record.h \
	profiler/events/ring.c \
	profiler/events/ring.h \
	profiler/events/stream.h \
	profiler/launch.c \
	profiler/launch.h \
	profiler/listeners.c \
	profiler/listeners.h \
	profiler/losses.c \
	profiler/losses.h \
	profiler/options.h \
	profiler/proc.c \
	profiler/proc.h \
	profiler/profiler.c \
	profiler/profiler.h \
	profiler/session.c \
	profiler/session.h \
	profiler/session_state.h \
	profiler/sources/clock_source.c \
	profiler/sources/switch_source.c \
	profiler/spending.c \
	profiler/spending.h \
	profiler/tasks.c \
	profiler/tasks.h \
	analyzers/summary.c analyzers/summary.h \
	tools/export/metrics.c tools/export/metrics.h \
	tools/record_retention.c tools/record_retention.h \
	tools/record_summaries.c tools/record_summaries.h \
	tools/record_monitor.c tools/record_monitor.h \
	tools/record.c \
	tools/record_options.c \
	tools/record_options.h \
	tools/record_status.c \
	tools/record_status.h \
	tools/record_target.c \
	tools/record_target.h

noinst_PROGRAMS = examples/late_thread
examples_late_thread_LDADD =
examples_late_thread_LDFLAGS =

EXTRA_DIST += tools/build tools/check tools/packages tools/quickstart
check_PROGRAMS += tests/unit/test_budget tests/unit/test_queue tests/unit/test_schema

dist_man_MANS = docs/stallscope.1
dist_pkgdata_DATA = contrib/alerts.yml contrib/stallscope@.service
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/completion/stallscope
