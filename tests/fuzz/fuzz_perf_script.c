// The input is the output of perf script.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "perf-script"}, data, size);
    return 0;
}
