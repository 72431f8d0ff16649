// Ways in which a program puts a copy of its code in place of the original. One is chosen at
// compile time, since the recorder looks at the calls that a binary makes.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct text {
    char *inside, *start;
    size_t size;
};

static inline int find_segment(struct dl_phdr_info *file, __attribute__((unused)) size_t size,
                               void *data)
{
    struct text *text = data;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        bool holds = !text->inside || (uintptr_t)text->inside - start < segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && holds) {
            text->start = (char *)(start & ~4095UL);
            text->size = ((end + 4095) & ~4095UL) - (uintptr_t)text->start;
            return 1;
        }
    }
    return 0;
}

static inline void require(bool condition)
{
    if (!condition)
        _exit(3);
}

// Moves the segment that holds `inside`, or the program's if that is NULL.
static inline void move_text(void *inside)
{
    struct text text = {inside};
    require(dl_iterate_phdr(find_segment, &text));
    size_t size = text.size;
#ifdef BY_MEMFD
    int fd = memfd_create("text", 0);
    require(write(fd, text.start, size) == (ssize_t)size);
    require(mmap(text.start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
            text.start);
#else
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(copy != MAP_FAILED);
    memcpy(copy, text.start, size);
    __builtin___clear_cache(copy, copy + size);
#if defined BY_OVERLAY // only for another file's code
    require(mmap(text.start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) == text.start);
    memcpy(text.start, copy, size);
    require(mprotect(text.start, size, PROT_READ | PROT_EXEC) == 0);
#elif defined BY_DLSYM || defined BY_STEALTH
#ifdef BY_STEALTH // which no reading of the file can foresee
    char name[] = "mrema?";
    name[5] = getpid() ? 'p' : '?';
#else
    const char *name = "mremap";
#endif
    int (*protect)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "mprotect");
    void *(*remap)(void *, size_t, size_t, int, ...) = dlsym(RTLD_DEFAULT, name);
    require(protect(copy, size, PROT_READ | PROT_EXEC) == 0);
    require(remap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == text.start);
#elif defined BY_SYSCALL
    require(syscall(SYS_mprotect, copy, size, PROT_READ | PROT_EXEC) == 0);
    require(syscall(SYS_mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) != -1);
#else
    require(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    require(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == text.start);
#endif
#endif
}
