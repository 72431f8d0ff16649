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
