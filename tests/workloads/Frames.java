// java Frames: prints READY and waits for a line on stdin. Then it makes calls by random paths, which
// the JVM first interprets, and later compiles and inlines. Now and then it prints its stack as the JVM
// gives it, innermost first, and calls Thread.sleep from there. It ends with DONE, and waits again.
import java.util.*;
import java.util.stream.*;
public class Frames {
    static final Random random = new Random(1);
    static int count;
    static class Step { int size() { return 1; } }
    static class Stride extends Step { int size() { return 2; } static Step make() { return new Stride(); } }
    static Step step = new Step();
    static void leaf() {
        if (count++ % 20011 != 0) return;
        // A second kind of step makes the JVM discard the code of the calls that are running.
        if (count / 20011 == 40) step = Stride.make();
        System.out.println(Arrays.stream(new Throwable().getStackTrace())
            .map(frame -> frame.getClassName() + "." + frame.getMethodName()).collect(Collectors.joining(" ")));
        try { Thread.sleep(1); } catch (InterruptedException e) { throw new Error(e); }
    }
    static int choose(int depth) {
        if (depth == 0) { leaf(); return 1; }
        return step.size() + (random.nextBoolean() ? spill(depth - 1, 1, 2, 3, 4, 5, 6, 7, 8) : stream(depth - 1));
    }
    static int spill(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        return choose(depth) + (int) (a + b + c + d + e + f + g + h);
    }
    static synchronized int stream(int depth) { return IntStream.range(0, 1).map(i -> choose(depth)).sum(); }
    public static void main(String[] words) throws Exception {
        System.out.println("READY");
        System.in.read();
        for (int i = 0; i < 1000000; i++) choose(random.nextInt(5));
        System.out.println("DONE");
        System.in.read();
    }
}
