libstallscope_a_SOURCES += \
	schema/batch.c schema/batch.h \
	schema/db.c schema/db.h \
	schema/dictionary.c schema/dictionary.h \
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

