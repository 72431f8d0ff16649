// Usage: jvm_host LIBJVM wait
// Starts a JVM inside itself, and then takes SIGQUIT for its own, as servers do to shut down. It
// prints "ready", waits for a line, and exits with status 7 unless that signal has come.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

// JavaVMInitArgs.
struct arguments {
    int version, option_count;
    void *options;
    unsigned char ignores_unknown;
};

static void shut_down(int number)
{
    _exit(number);
}

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL, *machine, *environment;
    int (*create)(void **, void **, void *) = library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
    if (!create || create(&machine, &environment, &(struct arguments){0x10008}) != 0)
        return 2;
    signal(SIGQUIT, shut_down);
    puts("ready");
    fflush(stdout);
    getchar();
    _exit(7);
}
