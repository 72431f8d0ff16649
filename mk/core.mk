libstallscope_a_SOURCES += \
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
