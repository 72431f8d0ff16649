// The input is a file of any type, which may be gzipped, in UTF-16, or behind the prefixes of a
// logger.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){0}, data, size);
    return 0;
}
