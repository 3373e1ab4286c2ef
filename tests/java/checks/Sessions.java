package checks;

import static checks.Check.*;

import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.staffa.*;

/** Runs quantised models on a runtime. scores.raw is the command's result on the reference runtime. */
public final class Sessions {
  private Sessions() {}

  static Tensor input() throws Exception {
    return Tensor.of(floats("x.raw"), 1, 3, 8, 6);
  }

  public static void givesTheCommandsBytesFromEachSource() throws Exception {
    try (InputStream stream = new FileInputStream("model.stf")) {
      for (Model model : new Model[] {
               Model.open(new File("model.stf")), Model.open(bytes("model.stf")), Model.open(stream)}) {
        try (Session session = new Session(model, runtime)) {
          model.close();
          session.warmUp();
          Map<String, Tensor> outputs = session.run(Collections.singletonMap("x", input()));
          equal(outputs.get("scores").getShape(), new long[] {1, 4});
          equal(outputs.get("scores").toFloatArray(), floats("scores.raw"));
          usedTheRuntime(session);
        }
      }
    }
  }

  public static void saysWhereNodesRun() throws Exception {
    that(Staffa.isAvailable(runtime), "the runtime is available");
    try (Session session = session("model.stf")) {
      session.bindInput("x", input());
      Report report = session.profile();
      Report.Node conv =
          report.getNodes().stream().filter(node -> node.getOperator().equals("Conv")).findAny().get();
      equal(conv.getRuntime(), runtime);
      equal(conv.getName(), "conv");
      that(report.getNodes().stream().mapToDouble(Report.Node::getMilliseconds).sum() > 0, "nodes are timed");
      equal(report.isEmulated(), runtime.equals("dsp"));
      equal(session.getNotes().contains("QEMU"), runtime.equals("dsp"));
      that(session.getHardware().contains(runtime.equals("dsp") ? "HVX" : "thread"), session.getHardware());
    }
  }

  public static void usesBoundBuffersInPlace() throws Exception {
    // The input is read-only, unaligned, after a position, and NHWC by its strides.
    float[] x = floats("x.raw");
    ByteBuffer nhwc = direct(1 + 4 * x.length);
    nhwc.position(1);
    ByteBuffer readOnly = nhwc.asReadOnlyBuffer().order(nhwc.order());
    ByteBuffer spaced = direct(4 * 8);
    try (Session session = session("model.stf")) {
      session.bindInput("x",
          Tensor.wrap(readOnly, ElementType.FLOAT32, new long[] {1, 3, 8, 6}, new long[] {0, 4, 72, 12}));
      session.bindOutput(
          "scores", Tensor.wrap(spaced, ElementType.FLOAT32, new long[] {1, 4}, new long[] {0, 8}));
      for (int i = 0; i < x.length; ++i) nhwc.putFloat(1 + 4 * (i % 48 * 3 + i / 48), x[i]);
      session.run();
      for (int i = 0; i < 4; ++i) equal(spaced.getFloat(8 * i), floats("scores.raw")[i]);

      session.unbindOutput("scores");
      spaced.putFloat(0, 123);
      session.run();
      equal(spaced.getFloat(0), 123f);
      equal(session.getOutput("scores").toFloatArray(), floats("scores.raw"));
    }
  }

  public static void exchangesQuantisedValuesInSharedMemory() throws Exception {
    try (Model model = Model.open(new File("model.stf"));
        Session session = new Session(model, new SessionOptions().runtimes(runtime).bufferType("TF8"))) {
      Port port = session.getInputs().get(0);
      equal(port.getType(), ElementType.UINT8);
      Tensor x = Tensor.allocateShared(port.getType(), port.getShape());
      Tensor scores = Tensor.allocateShared(ElementType.UINT8, 1, 4);
      ByteBuffer values = x.getBuffer();
      Encoding in = port.getEncoding();
      for (float real : floats("x.raw")) {
        values.put(
            (byte) Math.max(0, Math.min(255, Math.rint(real / in.getScales()[0]) + in.getZeroPoints()[0])));
      }
      session.bindInput("x", x);
      session.bindOutput("scores", scores);
      session.run();
      Encoding out = session.getOutputs().get(0).getEncoding();
      for (int i = 0; i < 4; ++i) {
        equal(((scores.getBuffer().get(i) & 0xFF) - out.getZeroPoints()[0]) * out.getScales()[0],
            floats("scores.raw")[i]);
      }
      usedTheRuntime(session);
      equal(session.describe().getDspCopiedBytes(), 0L);
    }
  }

  public static void keepsWhatOnlyTheLibraryRefersTo() throws Exception {
    Tensor first;
    try (Session session = session("model.stf")) {
      session.bindInput("x", input());
      session.bindOutput("scores", Tensor.allocateShared(ElementType.FLOAT32, 1, 4));
      collectGarbage();
      session.run();
      session.unbindOutput("scores");
      collectGarbage();
      first = session.getOutput("scores");
      session.run(Collections.singletonMap("x", Tensor.allocate(ElementType.FLOAT32, 1, 3, 8, 6)));
    }
    equal(first.toFloatArray(), floats("scores.raw"));
  }

  public static void carriesStateFromRunToRun() {
    try (Session session = session("stream.stf"); Session reference = session("stream.stf", "reference")) {
      equal(session.getStates().get(0).getName(), "total");
      float[] first = step(session);
      equal(first, step(reference));
      Tensor saved = session.readState("total");
      float[] second = step(session);
      equal(second, step(reference));
      that(second[0] > first[0], "the state adds up");
      usedTheRuntime(session);
      session.writeState("total", saved);
      equal(step(session), second);
      session.resetState();
      equal(step(session), first);
    }
  }

  private static float[] step(Session session) {
    return session.run(Collections.singletonMap("x", Tensor.of(new float[] {1, -1, 0.5f, 0}, 1, 4)))
        .get("y")
        .toFloatArray();
  }

  public static void refusesWildInputUnlessAskedToClip() {
    float[] wild = new float[144];
    Arrays.fill(wild, 255);
    Map<String, Tensor> inputs = Collections.singletonMap("x", Tensor.of(wild, 1, 3, 8, 6));
    try (Model model = Model.open(new File("model.stf")); Session strict = new Session(model, runtime);
        Session clipping = new Session(model, new SessionOptions().runtimes(runtime).checkInputs(false))) {
      refused("input 'x'", () -> strict.run(inputs));
      refused("no results", () -> strict.getOutput("scores"));
      clipping.run(inputs);
      equal(clipping.describe().getClippedInputs(), 144L);
    }
  }

  public static void survivesCloseAmidOtherThreadsRuns() throws Exception {
    float[] due = floats("scores.raw");
    Map<String, Tensor> inputs = Collections.singletonMap("x", input());
    for (int round = 0; round < 3; ++round) {
      // The thread that made a session need not outlive it.
      FutureTask<Session> making = new FutureTask<>(() -> session("model.stf"));
      Thread maker = new Thread(making);
      maker.start();
      maker.join();
      Session session = making.get();
      equal(session.run(inputs).get("scores").toFloatArray(), due);
      Runnable untilClosed = () -> {
        RuntimeException end = fails(RuntimeException.class, "", () -> {
          while (true) equal(session.run(inputs).get("scores").toFloatArray(), due);
        });
        if (end instanceof StaffaException) {
          equal(((StaffaException) end).getStatus(), StaffaException.Status.CANCELLED);
        } else {
          equal(end.getMessage(), "the session is closed");
        }
      };
      FutureTask<?>[] runners = {new FutureTask<>(untilClosed, null), new FutureTask<>(untilClosed, null)};
      for (FutureTask<?> runner : runners) new Thread(runner).start();
      Thread.sleep(20);
      session.close();
      for (FutureTask<?> runner : runners) runner.get();
    }
  }
}
