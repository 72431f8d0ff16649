// Usage: Allocators outrun|relocate|critical|monitor MILLISECONDS
// outrun allocates faster than a concurrent collector frees, and relocate also reads the objects
// that it is moving. critical allocates while another thread has native code hold an array. monitor
// has threads contend for one. It exits with status 7.
import java.util.Random;
import java.util.zip.Deflater;

public class Allocators {
    static volatile Object sink;
    static long count;

    static void outrun(long end) {
        Object[] live = new Object[400_000];
        for (int i = 0; i < live.length; i++)
            live[i] = new Object[] {new int[2]};
        while (System.nanoTime() < end)
            sink = new long[2000];
        sink = live;
    }

    static void relocate(long end) {
        int[][] live = new int[200_000][];
        for (Random random = new Random(1); System.nanoTime() < end;) {
            int[] one = live[random.nextInt(live.length)];
            count += one == null ? 0 : one[0];
            live[random.nextInt(live.length)] = new int[40];
            sink = new long[100];
        }
    }

    static void compress() {
        byte[] input = new byte[2 << 20], output = new byte[3 << 20];
        new Random(1).nextBytes(input);
        for (Deflater deflater = new Deflater();; deflater.reset()) {
            deflater.setInput(input);
            deflater.finish();
            deflater.deflate(output);
        }
    }

    static void contend(long end) {
        while (System.nanoTime() < end)
            synchronized (Allocators.class) {
                for (int i = 0; i < 100; i++)
                    count = count * 31 + i;
            }
    }

    static void inBackground(Runnable work) {
        Thread thread = new Thread(work, "rival");
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + Long.parseLong(arguments[1]) * 1_000_000;
        if (arguments[0].equals("critical"))
            inBackground(Allocators::compress);
        if (arguments[0].equals("monitor")) {
            inBackground(() -> contend(end));
            inBackground(() -> contend(end));
            contend(end);
        } else if (arguments[0].equals("relocate")) {
            relocate(end);
        } else {
            outrun(end);
        }
        System.exit(7);
    }
}
