libstallscope_a_SOURCES += \
	analyzers/analysis.c analyzers/analysis.h \
	analyzers/findings.c analyzers/findings.h \
	analyzers/row_index.c analyzers/row_index.h \
	analyzers/tally.c analyzers/tally.h \
	analyzers/thresholds.h \
	analyzers/timeline.h \
	analyzers/words.c analyzers/words.h \
	tools/condition.h \
	tools/input.h \
	tools/render/text.c tools/render/text.h \
	tools/render/values.c tools/render/values.h \
	tools/sections.h
