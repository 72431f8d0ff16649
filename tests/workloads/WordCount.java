// Formats and sorts words for a second and a half of CPU time.
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

public class WordCount {
    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        for (int round = 0; threads.getCurrentThreadCpuTime() < 1_500_000_000L; round++) {
            List<String> words = new ArrayList<>();
            for (int i = 0; i < 2000; i++)
                words.add(String.format("word %d", (i * 7919 + round) % 5003));
            Collections.sort(words);
        }
    }
}
