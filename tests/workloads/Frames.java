// A thread prints "ready", and then sleeps until stdin ends, under frames that are interpreted,
// compiled and inlined.
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

public class Frames {
    static final FileInputStream input = new FileInputStream(FileDescriptor.in);

    static int rest() {
        try {
            Path thread = Files.readSymbolicLink(Path.of("/proc/thread-self"));
            System.out.println("thread " + thread.getFileName() + " 0\nready");
            while (input.read() >= 0) { }
            return 0;
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    static int price(int item) {
        return item < 0 ? rest() : item;
    }

    static int descend(int depth, int item) {
        return depth > 0 ? descend(depth - 1, item) + 1 : price(item);
    }

    static class Cart {
        long total;

        Cart(List<Integer> items) {
            items.forEach(item -> total += descend(3, item));
        }
    }

    public static void main(String[] arguments) {
        new Thread(() -> {
            for (int round = 1000; round >= 0; round--)
                new Cart(List.of(1, 2, round - 1));
        }, "shopper").start();
    }
}
