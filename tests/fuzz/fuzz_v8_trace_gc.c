// The input is what V8's --trace-gc prints.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "v8-trace-gc"}, data, size);
    return 0;
}
