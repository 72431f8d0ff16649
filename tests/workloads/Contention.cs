// Threads that contend for a lock of .NET's:  Contention spin|monitor|lock|private MS
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

static class Contention
{
    static SpinLock spinLock = new SpinLock(false);
    static readonly object shared = new object();
    static readonly Lock modern = new Lock();
    static volatile bool isOver;
    static long state;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Update()
    {
        long x = 1;
        for (int i = 0; i < 3000; i++)
            x = x * 6364136223846793005 + 1;
        state = x;
    }

    // Without this a thread takes SpinLock again at once, and may keep the others out for good.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Prepare()
    {
        long x = 1;
        for (int i = 0; i < 150; i++)
            x = x * 6364136223846793005 + 1;
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void UnderSpinLock()
    {
        bool taken = false;
        spinLock.Enter(ref taken);
        Update();
        spinLock.Exit();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void UnderMonitor(object monitor)
    {
        lock (monitor)
            Update();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void UnderLock()
    {
        lock (modern)
            Update();
    }

    static void Work(string kind)
    {
        object monitor = kind == "private" ? new object() : shared;
        while (!isOver) {
            Prepare();
            if (kind == "spin")
                UnderSpinLock();
            else if (kind == "lock")
                UnderLock();
            else
                UnderMonitor(monitor);
        }
    }

    static void Main(string[] arguments)
    {
        var threads = Enumerable.Range(0, 8).Select(_ => new Thread(() => Work(arguments[0]))).ToList();
        threads.ForEach(thread => thread.Start());
        Thread.Sleep(int.Parse(arguments[1]));
        isOver = true;
        threads.ForEach(thread => thread.Join());
    }
}
