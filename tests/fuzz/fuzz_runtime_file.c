// The input is a runtime file. It is either parsed, or refused with a message that names it.
#include "profiler/runtimes/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Runtime) runtime = runtime_parse("fuzzed.runtime", (const char *)data, size, &error);
    if (runtime) {
        g_assert_no_error(error);
        g_assert_nonnull(runtime->name);
    } else {
        g_assert_error(error, STALL_ERROR, STALL_ERROR_INPUT);
        g_assert_nonnull(strstr(error->message, "fuzzed.runtime"));
    }
    return 0;
}
