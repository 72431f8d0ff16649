// The input is a table. Its length chooses the options with which it is read.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct recording into = {
        .header = {.wall_ns = 1706702400 * NS_PER_S, .end_ns = 3600 * NS_PER_S}};
    static const struct import_options options[] = {
        {.type = "series"},
        {.type = "intervals"},
        {.type = "intervals", .columns = "start_ms,duration,kind", .span = "0s:10s"},
        {.type = "series", .into = &into},
    };
    import_fuzzed(&options[size % G_N_ELEMENTS(options)], data, size);
    return 0;
}
