import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * A small HTTP server on loopback, with a pool of four threads: java JavaServer PORT
 * /quote?PORT waits for a byte from that peer, and /book works for 3 ms under a lock. /transfer
 * does so under a monitor, in two methods. /search reads under a lock that /reindex holds for 200 ms.
 * /enqueue hands work to idle consumers.
 */
public class JavaServer {
    static final ReentrantLock ledger = new ReentrantLock();
    static final ReentrantReadWriteLock index = new ReentrantReadWriteLock();
    static final LinkedBlockingQueue<CompletableFuture<Void>> jobs = new LinkedBlockingQueue<>();

    static synchronized void debit() {
        for (long end = System.nanoTime() + 1_500_000; System.nanoTime() < end;) {}
    }

    static synchronized void credit() {
        for (long end = System.nanoTime() + 1_500_000; System.nanoTime() < end;) {}
    }

    static void reindex() {
        index.writeLock().lock();
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end;) {}
        index.writeLock().unlock();
    }

    static void enqueue() {
        ledger.lock();
        var job = new CompletableFuture<Void>();
        ledger.unlock();
        jobs.add(job);
        job.join();
    }

    static void consume() {
        try {
            while (true)
                jobs.take().complete(null);
        } catch (InterruptedException ended) {
            return;
        }
    }

    static void fetchQuote(int port) throws IOException {
        try (var peer = new Socket("127.0.0.1", port)) {
            peer.getOutputStream().write('?');
            peer.getInputStream().read();
        }
    }

    static void book() {
        ledger.lock();
        try {
            for (long end = System.nanoTime() + 3_000_000; System.nanoTime() < end;) {}
        } finally {
            ledger.unlock();
        }
    }

    static void answer(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (path.equals("/quote"))
            fetchQuote(Integer.parseInt(exchange.getRequestURI().getQuery()));
        if (path.equals("/book"))
            book();
        if (path.equals("/transfer")) {
            debit();
            credit();
        }
        if (path.equals("/search")) {
            index.readLock().lock();
            index.readLock().unlock();
        }
        if (path.equals("/reindex"))
            reindex();
        if (path.equals("/enqueue"))
            enqueue();
        byte[] body = ("{\"path\":\"" + path + "\",\"state\":\"done\"}").getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    public static void main(String[] arguments) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        HttpServer server = HttpServer.create(address, 64);
        server.createContext("/", JavaServer::answer);
        server.setExecutor(Executors.newFixedThreadPool(4));
        for (int i = 0; i < 6; i++)
            new Thread(JavaServer::consume).start();
        server.start();
    }
}
