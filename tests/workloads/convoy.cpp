// The same in C++, where unoptimised code has each atomic operation some calls deep:
//   convoy flag|ttas|ticket|mutex|shared MS
#include "workload.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

namespace
{

struct FlagLock {
    std::atomic_flag flag = ATOMIC_FLAG_INIT;
    void lock()
    {
        while (flag.test_and_set(std::memory_order_acquire))
            std::this_thread::yield();
    }
    void unlock()
    {
        flag.clear(std::memory_order_release);
    }
};

struct TtasLock {
    std::atomic<bool> held{false};
    void lock()
    {
        while (held.exchange(true, std::memory_order_acquire))
            while (held.load(std::memory_order_relaxed))
                __builtin_ia32_pause();
    }
    void unlock()
    {
        held.store(false);
    }
};

struct TicketLock {
    std::atomic<unsigned> next{0}, serving{0};
    void lock()
    {
        const unsigned mine = next.fetch_add(1);
        while (serving.load() != mine)
            __builtin_ia32_pause();
    }
    void unlock()
    {
        serving.store(serving.load() + 1, std::memory_order_release);
    }
};

NAMED void critical_section()
{
    compute(200000);
}

NAMED void outside_work()
{
    compute(20000);
}

// The lock is on the heap, behind a pointer that unoptimised code loads again and again.
template <typename Lock> void contend(int64_t end_ns)
{
    static Lock *lock = new Lock;
    std::vector<std::thread> threads(4);
    for (std::thread &thread : threads)
        thread = std::thread([end_ns] {
            while (now_ns() < end_ns) {
                {
                    const std::lock_guard<Lock> guard(*lock);
                    critical_section();
                }
                outside_work();
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    std::printf("{\"lock\": %zu, \"cpu_ns\": %ld}\n", reinterpret_cast<size_t>(lock),
                std::clock() * US);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const std::string kind = argv[1];
    const int64_t end_ns = now_ns() + std::strtol(argv[2], nullptr, 10) * MS;
    if (kind == "flag")
        contend<FlagLock>(end_ns);
    else if (kind == "ttas")
        contend<TtasLock>(end_ns);
    else if (kind == "ticket")
        contend<TicketLock>(end_ns);
    else if (kind == "shared")
        contend<std::shared_mutex>(end_ns);
    else
        contend<std::mutex>(end_ns);
}
