package checks;

import static checks.Check.*;

import com.qualcomm.qti.snpe.NeuralNetwork;
import java.io.File;
import java.util.Collections;
import org.staffa.*;

/** The JVM must have a fixed, touched heap and no compiler, so that any growth is native code's. */
public final class Leaks {
  private static final int SESSIONS = 1000;
  private static final int BATCH = 50;
  private static final int SMALLEST_BLOCK = 32;
  private static final int PAGE_KIB = 4;

  static {
    System.load(System.getProperty("heap.size.library"));
  }

  private Leaks() {}

  private static native long allocatedBytes();

  /** Each of these opens the DSP and closes it again. */
  public static void sessionsLeakNothing() throws Exception {
    float[] due = floats("scores.raw");
    byte[] file = bytes("model.stf");
    measure("sessions", () -> {
      try (Model model = Model.open(file);
          Session session = new Session(model, new SessionOptions().runtimes(runtime).threads(3))) {
        refused("no data", session::run);
        equal(session.run(Collections.singletonMap("x", Sessions.input())).get("scores").toFloatArray(), due);
        usedTheRuntime(session);
      }
    });
  }

  /** These share a DSP that stays open, so what they leave on it would add up. */
  public static void networksLeakNothing() throws Exception {
    float[] due = floats("scores.raw");
    Session holder = session("model.stf");
    measure("networks", () -> {
      NeuralNetwork network = Snpe.builder().setModel(new File("model.stf")).build();
      equal(Snpe.run(network, "x", floats("x.raw"), "scores"), due);
      Snpe.ranOnTheTarget(network);
      network.release();
    });
    holder.close();
  }

  private static void measure(String what, Action cycle) throws Exception {
    // The JVM's own tables grow while it first runs this code.
    for (int i = 0; i < 3; ++i) {
      Usage.now();
      allocatedBytes();
      repeat(BATCH, cycle);
    }
    Usage before = Usage.now();
    long allocated = allocatedBytes();
    repeat(SESSIONS, cycle);
    Usage after = Usage.now();
    long growth = allocatedBytes() - allocated;
    System.out.println(SESSIONS + " " + what + " on " + runtime + ": " + growth
        + " more bytes from malloc; from " + before + " to " + after);
    equal(after.handles, before.handles);
    equal(after.threads, before.threads);
    equal(after.descriptors, before.descriptors);
    equal(after.mappings, before.mappings);
    that(growth < SESSIONS * SMALLEST_BLOCK / 2, "no block is lost for each session");
    that(
        after.residentKib - before.residentKib < SESSIONS * PAGE_KIB / 2, "no page is lost for each session");
  }

  private static void repeat(int count, Action cycle) throws Exception {
    for (int i = 1; i <= count; ++i) {
      cycle.run();
      if (i % BATCH == 0)
        collectGarbage();
    }
  }
}
