libstallscope_a_SOURCES += \
	analyzers/comparison.c analyzers/comparison.h \
	analyzers/difference.c analyzers/difference.h \
	analyzers/figures.c analyzers/figures.h \
	analyzers/flames.c analyzers/flames.h \
	analyzers/sketch.c analyzers/sketch.h \
	analyzers/slices.c analyzers/slices.h \
	tools/compare.c \
	tools/label.c tools/label.h \
	tools/output.c tools/output.h \
	tools/render/bands.c tools/render/bands.h \
	tools/render/comparison.c tools/render/comparison.h \
	tools/render/pictures.c tools/render/pictures.h \
	tools/render/pictures_flames.c tools/render/pictures_timeline.c

if HAVE_CAIRO
libstallscope_a_SOURCES += \
	tools/plot.c \
	tools/render/plot/canvas.c tools/render/plot/canvas.h \
	tools/render/plot/chart.c tools/render/plot/chart.h \
	tools/render/plot/plots.c tools/render/plot/plots.h \
	tools/render/plot/mmu_plot.c \
	tools/render/plot/pauses_plot.c \
	tools/render/plot/timeline_plot.c
endif

check_PROGRAMS += tests/unit/test_difference tests/unit/test_flames tests/unit/test_sketch

report_parts = \
	tools/render/report/page.html tools/render/report/style.css \
	tools/render/report/curves.js tools/render/report/details.js \
	tools/render/report/evidence.js tools/render/report/flames.js \
	tools/render/report/knee.js \
	tools/render/report/main.js tools/render/report/parts.js \
	tools/render/report/timeline.js tools/render/report/tracks.js \
	tools/render/report/verdict.js tools/render/report/words.js
EXTRA_DIST += $(report_parts) tools/render/report/.eslintrc.json tests/lint-report
EXTRA_DIST += tools/fuzz tests/fuzz

if HAVE_D3
libstallscope_a_SOURCES += tools/report.c tools/render/html.c tools/render/html.h
nodist_libstallscope_a_SOURCES += tools/render/report_files.c
BUILT_SOURCES += tools/render/report_files.c
CLEANFILES += d3-licence.txt
d3-licence.txt: $(D3_LICENCE)
	$(AM_V_GEN)cp $(D3_LICENCE) $@
tools/render/report_files.c: $(report_parts) $(D3_JS) d3-licence.txt build-aux/embed
	$(EMBED) report_files $(report_parts:%=$(srcdir)/%) $(D3_JS) d3-licence.txt
endif

libstallscope_a_SOURCES += \
	tools/export.c \
	tools/export/csv.c tools/export/csv.h \
	tools/export/folded.c tools/export/folded.h \
	tools/export/pprof.c tools/export/pprof.h \
	tools/export/trace.c tools/export/trace.h \
	tools/export/trace_events.c tools/export/trace_events.h \
	tools/export/weights.c tools/export/weights.h
nodist_libstallscope_a_SOURCES += tools/export/pprof.pb-c.c
BUILT_SOURCES += tools/export/pprof.pb-c.c
CLEANFILES += tools/export/pprof.pb-c.h
EXTRA_DIST += tools/export/pprof.proto
tools/export/pprof.pb-c.c: tools/export/pprof.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. tools/export/pprof.proto
tools/export/pprof.pb-c.h: tools/export/pprof.pb-c.c
