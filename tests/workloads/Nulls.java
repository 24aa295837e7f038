// Throws and catches 20,000 null-pointer exceptions, each a SIGSEGV in the interpreter, and starts a
// child. Prints the count, the child's status and who traces it.
import java.nio.file.Files;
import java.nio.file.Path;

public class Nulls {
    static int[] nothing;

    public static void main(String[] arguments) throws Exception {
        int caught = 0;
        for (int i = 0; i < 20000; i++) {
            try {
                nothing[0] = i;
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.out.println(caught + " " + new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
        Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("TracerPid"))
            .forEach(System.out::println);
    }
}
