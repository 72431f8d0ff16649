// The input is Go's gctrace.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "gctrace"}, data, size);
    return 0;
}
