// Usage: Safepoints churn|late MILLISECONDS [wait]
// churn allocates beside live data. late keeps a thread in a counted loop with no safepoint poll,
// while another asks for collections. With `wait` it prints "ready" and waits for a line, both before
// and after. It exits with status 7.
public class Safepoints {
    static volatile long sink;

    static long longCountedLoop(int count) {
        long x = 1;
        for (int i = 0; i < count; i++)
            x = x * 6364136223846793005L + (x >>> 7) + i;
        return x;
    }

    static void churn(long end) {
        Object[] live = new Object[20000];
        for (int i = 0; i < 500_000 || System.nanoTime() < end; i++) // however little CPU it gets
            live[i % live.length] = new long[20 + i % 100];
    }

    static void late(long end) throws InterruptedException {
        Thread looper = new Thread(() -> {
            for (int i = 0; i < 30000; i++)
                sink = longCountedLoop(1000);
            for (;;)
                sink = longCountedLoop(60_000_000);
        }, "looper");
        looper.setDaemon(true);
        looper.start();
        Thread.sleep(300);
        while (System.nanoTime() < end) {
            System.gc();
            Thread.sleep(20);
        }
    }

    static void pauseForTest(String[] arguments) throws java.io.IOException {
        if (arguments.length > 2) {
            System.out.println("ready");
            System.in.read();
        }
    }

    public static void main(String[] arguments) throws Exception {
        pauseForTest(arguments);
        long end = System.nanoTime() + Long.parseLong(arguments[1]) * 1_000_000;
        if (arguments[0].equals("late"))
            late(end);
        else
            churn(end);
        pauseForTest(arguments);
        System.out.println("done");
        System.exit(7);
    }
}
