// Usage: Suspensions churn|collect MILLISECONDS [wait]
// churn allocates beside live data, and prints the runtime's own count and total of pauses. collect
// makes and prints one long collection after another. With `wait` it prints "ready" and waits for a
// line, both before and after. It exits with status 7.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Suspensions
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn(Stopwatch clock, int milliseconds)
    {
        var live = new object[100000];
        for (int i = 0; clock.ElapsedMilliseconds < milliseconds || GC.CollectionCount(0) < 8; i++)
            live[i % live.Length] = new long[20 + i % 100];
    }

    static void Collect(Stopwatch clock, int milliseconds)
    {
        object[] live = null;
        for (int i = 0; i < 3000000; i++)
            live = new object[] {live};
        while (clock.ElapsedMilliseconds < milliseconds) {
            long start = Stopwatch.GetTimestamp();
            GC.Collect();
            Console.WriteLine("{\"start_ns\": " + start + ", \"end_ns\": " + Stopwatch.GetTimestamp() + "}");
            System.Threading.Thread.Sleep(5);
        }
        GC.KeepAlive(live);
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
            Collect(Stopwatch.StartNew(), milliseconds);
        }
        PauseForTest(arguments);
        Console.WriteLine("done");
        return 7;
    }
}
