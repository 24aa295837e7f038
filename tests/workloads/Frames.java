// java Frames: prints READY, and for each line on stdin sleeps once and prints DONE. It sleeps in
// Thread.sleep, called by leaf, middle, outer and main. The line "hot" first calls those often
// enough for them to be compiled, if the JVM has -Xbatch.
import java.io.*;
public class Frames {
    static void leaf(long ms) throws Exception { if (ms != 0) Thread.sleep(ms); }
    static long middle(long ms, long a, long b, long c, long d, long e, long f) throws Exception { leaf(ms); return a + b + c + d + e + f; }
    static long outer(long ms) throws Exception { return middle(ms, 1, 2, 3, 4, 5, 6) + 1; }
    public static void main(String[] a) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("READY");
        for (String line; (line = in.readLine()) != null; System.out.println("DONE")) {
            for (int i = 0; line.equals("hot") && i < 20000; i++) outer(0);
            outer(1);
        }
    }
}
