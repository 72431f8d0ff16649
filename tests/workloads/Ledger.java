// Once stdin has a line, threads contend for a ReentrantLock. Others wait on its condition, and in a
// pool, all the while.
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

public class Ledger {
    static final ReentrantLock lock = new ReentrantLock();

    static void settle() throws InterruptedException {
        lock.lock();
        Thread.sleep(6);
        lock.unlock();
    }

    static void peek() throws InterruptedException {
        lock.lock();
        Thread.sleep(1);
        lock.unlock();
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newFixedThreadPool(10);
        Condition never = lock.newCondition();
        pool.submit(() -> {
            lock.lock();
            never.awaitUninterruptibly();
        });
        for (int i = 0; i < 9; i++)
            pool.submit(() -> { }).get();
        System.out.println("ready");
        System.in.read();
        var done = new java.util.concurrent.CountDownLatch(6);
        for (int i = 0; i < 6; i++)
            pool.submit(() -> {
                for (int round = 0; round < 30; round++) {
                    settle();
                    Thread.sleep(1);
                    peek();
                    Thread.sleep(1);
                }
                done.countDown();
                return null;
            });
        done.await();
        System.exit(0);
    }
}
