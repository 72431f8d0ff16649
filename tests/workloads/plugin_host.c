// Loads, runs and unloads each library in turn, and prints where and when. Arguments: MILLISECONDS
// [wait] LIBRARY... With `wait`, it says "ready" after each load, and waits for a line of input.
#include "workload.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    int waits = argc > 2 && strcmp(argv[2], "wait") == 0;
    for (int i = 2 + waits; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*run)(int64_t) = library ? dlsym(library, "plugin_run") : NULL;
        if (!run || (waits && (puts("ready") < 0 || !getchar())))
            return 1;
        int64_t start_ns = now_ns();
        run(strtol(argv[1], NULL, 10) * MS);
        printf("{\"address\": %lu, \"start_ns\": %ld, \"end_ns\": %ld}\n", (unsigned long)run,
               start_ns, now_ns());
        dlclose(library);
    }
    return 0;
}
