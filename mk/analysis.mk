libstallscope_a_SOURCES += \
	analyzers/analysis.h analyzers/findings.h analyzers/row_index.h analyzers/tally.h \
	analyzers/thresholds.h analyzers/timeline.h analyzers/words.h \
	tools/condition.h tools/input.h tools/sections.h tools/render/text.h tools/render/values.h
