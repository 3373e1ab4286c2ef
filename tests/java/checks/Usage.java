package checks;

import java.io.File;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.Set;

/** What the process holds, by Linux's account, and how many native objects the Java API has open. */
final class Usage {
  final int descriptors;
  final int threads = new File("/proc/self/task").list().length;
  final int handles;
  final int mappings;
  final long residentKib;

  private Usage() throws Exception {
    Field open = Class.forName("org.staffa.Handle").getDeclaredField("open");
    open.setAccessible(true);
    handles = ((Set<?>) open.get(null)).size();
    mappings = Files.readAllLines(Paths.get("/proc/self/maps")).size();
    List<String> status = Files.readAllLines(Paths.get("/proc/self/status"));
    residentKib = status.stream()
                      .filter(line -> line.matches("Rss(Anon|Shmem):.*"))
                      .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                      .sum();
    // Last, because the JDK keeps a descriptor from its first reading of a file.
    descriptors = new File("/proc/self/fd").list().length;
  }

  static Usage now() throws Exception {
    return new Usage();
  }

  @Override
  public String toString() {
    return residentKib + " KiB, " + mappings + " mappings, " + threads + " threads, " + descriptors
        + " descriptors, " + handles + " handles";
  }
}
