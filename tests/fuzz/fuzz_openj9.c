// The input is OpenJ9's verbose GC log.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "openj9"}, data, size);
    return 0;
}
