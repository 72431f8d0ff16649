// Usage: Suspensions churn|spinlock|monitor MILLISECONDS [wait]
// churn allocates beside live data, and prints the runtime's own count and total of pauses. The
// others have four threads fight for one lock. With `wait` it prints "ready" and waits for a line,
// both before and after. It exits with status 7.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Suspensions
{
    static SpinLock spinLock = new SpinLock(false);
    static readonly object monitor = new object();
    static long shared = 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(Stopwatch clock, int milliseconds)
    {
        var live = new object[100000];
        for (int i = 0; clock.ElapsedMilliseconds < milliseconds || GC.CollectionCount(0) < 8; i++)
            live[i % live.Length] = new long[20 + i % 100];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Update()
    {
        for (int i = 0; i < 5000; i++)
            shared = shared * 6364136223846793005 + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WithSpinLock()
    {
        bool taken = false;
        spinLock.Enter(ref taken);
        Update();
        spinLock.Exit();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WithMonitor()
    {
        lock (monitor)
            Update();
    }

    static void Fight(Stopwatch clock, int milliseconds, Action step)
    {
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++)
            (threads[i] = new Thread(() => {
                while (clock.ElapsedMilliseconds < milliseconds)
                    step();
            })).Start();
        foreach (var thread in threads)
            thread.Join();
    }

    static void PauseForTest(string[] arguments)
    {
        if (arguments.Length > 2) {
            Console.WriteLine("ready");
            Console.ReadLine();
        }
    }

    static int Main(string[] arguments)
    {
        PauseForTest(arguments);
        int milliseconds = int.Parse(arguments[1]);
        if (arguments[0] == "churn") {
            Churn(Stopwatch.StartNew(), milliseconds);
            Console.WriteLine("{\"count\": " + GC.CollectionCount(0) +
                              ", \"total_ns\": " + GC.GetTotalPauseDuration().Ticks * 100 + "}");
        } else {
            Fight(Stopwatch.StartNew(), milliseconds,
                  arguments[0] == "spinlock" ? WithSpinLock : WithMonitor);
        }
        PauseForTest(arguments);
        Console.WriteLine("done");
        return 7;
    }
}
