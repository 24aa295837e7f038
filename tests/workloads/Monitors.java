// java -XX:+DTraceMonitorProbes Monitors
// Expected: a monitor of class Monitors$Ledger is contended 3 times, for at least 20 ms each.
public class Monitors {
    static class Ledger {}

    public static void main(String[] arguments) throws InterruptedException {
        Ledger ledger = new Ledger();

        for (int i = 0; i < 3; i++) {
            Thread waiter = new Thread(() -> { synchronized (ledger) { ledger.hashCode(); } });

            synchronized (ledger) {
                waiter.start();
                while (waiter.getState() != Thread.State.BLOCKED)
                    Thread.sleep(1);
                Thread.sleep(200);
            }
            waiter.join();
        }
    }
}
