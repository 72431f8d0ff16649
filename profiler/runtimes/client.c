#include "profiler/runtimes/client.h"

uint64_t client_find_variable(const struct client_target *target, const char *name)
{
    g_autoptr(GArray) found = binary_find_symbols(target->binary, name);
    return found->len == 1 ? g_array_index(found, struct binary_symbol, 0).address + target->bias
                           : 0;
}
