// Works under callbacks from the precompiled code of the class library until its input ends. It
// prints the runtime's own stack of the first call.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;
using System.Threading;

static class Precompiled
{
    static volatile bool done;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static string Work(Match match)
    {
        if (!done) {
            foreach (StackFrame frame in new StackTrace().GetFrames())
                Console.WriteLine(frame.GetMethod().DeclaringType.Name + "::" + frame.GetMethod().Name);
            while (!done) { }
        }
        return "";
    }

    static void Main()
    {
        var words = new List<string> {"b", "a"};
        var thread = new Thread(() => words.Sort(
            (a, b) => new[] {a}.Select(word => new Regex("[ab]").Replace(word, Work)).ToList().Count));
        thread.Start();
        Console.ReadLine();
        done = true;
        thread.Join();
    }
}
