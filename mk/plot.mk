libstallscope_a_SOURCES += tools/output.c tools/output.h
