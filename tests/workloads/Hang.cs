// Usage: Hang
// Prints "ready". At a line of input it prints "paused" and asks for a collection, which waits for
// ever for a thread in a native call that counts as managed code.
using System;
using System.Runtime.InteropServices;
using System.Threading;

static class Hang
{
    // Unlike a sleep, this goes on after the signal with which the runtime stops its threads.
    [DllImport("libc"), SuppressGCTransition]
    static extern int pthread_mutex_lock(IntPtr mutex);

    static void Main()
    {
        IntPtr mutex = Marshal.AllocHGlobal(64);
        Marshal.Copy(new byte[64], 0, mutex, 64);
        pthread_mutex_lock(mutex);
        Console.WriteLine("ready");
        Console.ReadLine();
        new Thread(() => pthread_mutex_lock(mutex)).Start();
        Thread.Sleep(100);
        Console.WriteLine("paused");
        GC.Collect();
    }
}
