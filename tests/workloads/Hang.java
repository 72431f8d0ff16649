// Usage: Hang [LIBRARY]
// Prints "ready". At a line of input it prints "paused" and asks for a collection, which under the
// serial collector waits for minutes for a thread in counted loops with no safepoint poll.
// Given a library, it loads that instead.
public class Hang {
    static volatile long sink;
    static volatile boolean looping;

    static long longCountedLoop(int count) {
        long x = 1;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < 8; j++)
                x = x / (i | 3) + x * 6364136223846793005L + j;
        return x;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20000; i++)
            sink = longCountedLoop(50);
        System.out.println("ready");
        System.in.read();
        if (arguments.length > 0)
            System.load(arguments[0]);
        new Thread(() -> {
            looping = true;
            sink = longCountedLoop(Integer.MAX_VALUE - 100);
        }, "looper").start();
        while (!looping)
            Thread.sleep(1);
        Thread.sleep(100);
        System.out.println("paused");
        System.gc();
    }
}
