// java -XX:+DTraceMonitorProbes Monitors [wait]
// Expected: a monitor of class Monitors$Ledger is contended 3 times, for about 200 ms each, and one of
// class Monitors$Cache 5 times, for about 1 ms each. A ReentrantLock keeps the thread "auditor" waiting
// twice for about 50 ms, which shows only as parks.
// With "wait": prints READY, waits for a line before the work and another after it.
import java.util.Scanner;
import java.util.concurrent.locks.ReentrantLock;

public class Monitors {
    static class Ledger {}
    static class Cache {}

    static void keepWaiting(Thread waiter, Thread.State state, int ms) throws InterruptedException {
        waiter.start();
        while (waiter.getState() != state)
            Thread.sleep(1);
        Thread.sleep(ms);
    }

    static void contend(Object monitor, int ms) throws InterruptedException {
        Thread waiter = new Thread(() -> { synchronized (monitor) { monitor.hashCode(); } });

        synchronized (monitor) {
            keepWaiting(waiter, Thread.State.BLOCKED, ms);
        }
        waiter.join();
    }

    static void audit(ReentrantLock lock) throws InterruptedException {
        Thread waiter = new Thread(() -> { lock.lock(); lock.unlock(); }, "auditor");

        lock.lock();
        keepWaiting(waiter, Thread.State.WAITING, 50);
        lock.unlock();
        waiter.join();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Scanner input = new Scanner(System.in);

        if (arguments.length > 0) {
            System.out.println("READY");
            input.nextLine();
        }
        for (int i = 0; i < 3; i++)
            contend(new Ledger(), 200);
        for (int i = 0; i < 5; i++)
            contend(new Cache(), 1);
        for (int i = 0; i < 2; i++)
            audit(new ReentrantLock());
        System.out.println("DONE");
        if (arguments.length > 0)
            input.hasNextLine();
    }
}
