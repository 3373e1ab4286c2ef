package checks;

import static checks.Check.*;
import static org.staffa.ElementType.FLOAT32;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Collections;
import java.util.concurrent.FutureTask;
import org.staffa.*;
import org.staffa.StaffaException.Status;

/** No sequence of calls may crash, and each mistake is named. */
public final class Misuse {
  private Misuse() {}

  public static void refusesClosedHandles() throws Exception {
    Model model = Model.open(new File("stream.stf"));
    Session session = new Session(model);
    Tensor x = Tensor.allocate(FLOAT32, 1, 4);
    session.run(Collections.singletonMap("x", x));
    for (int i = 0; i < 2; ++i) {
      session.close();
      session.cancel();
      model.close();
    }
    Action[] onSession = {session::run, session::prepare, session::warmUp, session::describe,
        session::profile, session::resetState, session::getNotes, session::getHardware,
        ()
            -> session.getOutput("y"),
        ()
            -> session.bindInput("x", x),
        ()
            -> session.bindOutput("y", x),
        ()
            -> session.unbindOutput("y"),
        ()
            -> session.readState("total"),
        ()
            -> session.writeState("total", x),
        () -> session.setFrame("x", Frame.of(PixelFormat.GREY, 1, 1, direct(1)))};
    for (Action action : onSession) fails(IllegalStateException.class, "the session is closed", action);
    Action[] onModel = {model::getInputs, model::getMetadata, model::isQuantized, model::putChannelsLast,
        ()
            -> new Session(model),
        ()
            -> model.save(new File("never.stf")),
        ()
            -> model.getLayerOutputs("y"),
        ()
            -> model.setInputShapes(Collections.emptyMap()),
        () -> model.addStates(Collections.emptyMap()), () -> model.setPreparation("x", new Preparation())};
    for (Action action : onModel) fails(IllegalStateException.class, "the model is closed", action);
  }

  public static void refusesUnfitBuffers() {
    refused("Java heap", () -> Tensor.wrap(ByteBuffer.allocate(16), FLOAT32, 4));
    refused("nativeOrder", () -> Tensor.wrap(ByteBuffer.allocateDirect(16), FLOAT32, 4));
    equal(Tensor.wrap(ByteBuffer.allocateDirect(4), ElementType.UINT8, 4).toString(), "UINT8 [4]");
    refused("needs 16 bytes, but its buffer has 15", () -> Tensor.wrap(direct(15), FLOAT32, 4));
    refused("its buffer has 12 from its position", () -> Tensor.wrap(direct(16).putFloat(1), FLOAT32, 4));
    refused("needs 28 bytes", () -> Tensor.wrap(direct(16), FLOAT32, new long[] {4}, new long[] {8}));
    refused("stride", () -> Tensor.wrap(direct(16), FLOAT32, new long[] {4}, new long[] {-4}));
    refused("stride", () -> Tensor.wrap(direct(16), FLOAT32, new long[] {1, 4}, new long[] {4}));
    refused("2 GiB", () -> Tensor.wrap(direct(16), FLOAT32, new long[] {5}, new long[] {1L << 62}));
    refused("2 GiB", () -> Tensor.allocate(FLOAT32, 1L << 32, 1L << 32));
    refused("negative", () -> Tensor.allocateShared(FLOAT32, -1, -1));
    refused("has 4 elements, but 3", () -> Tensor.of(new float[3], 2, 2));
    refused("is INT32, not FLOAT32", () -> Tensor.of(new int[1], 1).toFloatArray());
    equal(Tensor.of(new int[] {7}).toIntArray(), new int[] {7});
  }

  public static void refusesUnfitBindingsAndGoesOn() throws Exception {
    try (Session session = session("model.stf")) {
      refused("no results", () -> session.getOutput("scores"));
      refused("input 'x' has no data", session::run);
      session.bindInput("x", Sessions.input());
      refused("no input 'y'; the model has 'x'", () -> session.bindInput("y", Sessions.input()));
      refused("no state 'x'; the model has none", () -> session.readState("x"));
      refused("NHWC", () -> session.bindInput("x", Tensor.allocate(FLOAT32, 1, 8, 6, 3)));
      refused("dimensions", () -> session.bindInput("x", Tensor.allocate(FLOAT32, new long[100])));
      ByteBuffer readOnly = direct(16).asReadOnlyBuffer().order(direct(0).order());
      refused("read-only", () -> session.bindOutput("scores", Tensor.wrap(readOnly, FLOAT32, 1, 4)));
      session.bindOutput("scores", Tensor.allocate(FLOAT32, 1, 3));
      refused("its buffer has [1, 3]", session::run);
      session.unbindOutput("scores");
      collectGarbage();
      session.run();
      equal(session.getOutput("scores").toFloatArray(), floats("scores.raw"));
    }
  }

  public static void refusesNull() {
    try (Model model = Model.open(new File("model.stf")); Session session = new Session(model)) {
      Action[] actions = {()
                              -> Model.open((byte[]) null),
          ()
              -> Model.open((File) null),
          ()
              -> new Session(null),
          ()
              -> new Session(model, (String) null),
          ()
              -> session.bindInput(null, null),
          ()
              -> session.bindInput("x", null),
          ()
              -> session.bindOutput("scores", null),
          ()
              -> session.setFrame("x", null),
          ()
              -> model.putChannelsLast((String) null),
          ()
              -> model.setInputShapes(Collections.singletonMap("x", null)),
          ()
              -> model.setPreparation("x", null),
          ()
              -> Tensor.wrap(null, FLOAT32),
          () -> Tensor.allocate(null), () -> Frame.of(PixelFormat.RGB, 1, 1, null)};
      for (Action action : actions) fails(NullPointerException.class, "", action);
    }
  }

  public static void endsARunFromAnotherThread() throws Exception {
    Session session = session("loop.onnx");
    session.bindInput("count", Tensor.of(new long[] {Long.MAX_VALUE}));
    FutureTask<?> cancelled = runUntilCancelled(session);
    while (!cancelled.isDone()) {
      session.cancel();
      Thread.sleep(5);
    }
    cancelled.get();

    session.cancel();
    Tensor sum = session.run(Collections.singletonMap("count", Tensor.of(new long[] {3}))).get("sum");
    equal(sum.toFloatArray(), new float[] {3});

    session.bindInput("count", Tensor.of(new long[] {Long.MAX_VALUE}));
    FutureTask<?> closed = runUntilCancelled(session);
    session.close();
    closed.get();
  }

  /** Returns once the run is in native code. */
  private static FutureTask<?> runUntilCancelled(Session session) throws Exception {
    FutureTask<?> task = new FutureTask<>(() -> fails(Status.CANCELLED, "", session::run), null);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    while (!task.isDone()) {
      StackTraceElement[] stack = thread.getStackTrace();
      if (stack.length > 0 && stack[0].isNativeMethod()
          && stack[0].getClassName().equals("org.staffa.Native"))
        break;
      Thread.sleep(1);
    }
    return task;
  }

  public static void timesOut() {
    try (Model model = Model.open(new File("loop.onnx"));
        Session session = new Session(model, new SessionOptions().timeoutMillis(20))) {
      session.bindInput("count", Tensor.of(new long[] {Long.MAX_VALUE}));
      fails(Status.TIMED_OUT, "20 ms", session::run);
    }
  }

  public static void reclaimsWhatWasNeverClosed() throws Exception {
    collectGarbage();
    Usage before = Usage.now();
    Object[] held = {
        Model.open(new File("model.stf")), session("model.stf", "dsp"), Tensor.allocateShared(FLOAT32, 4)};
    ((Session) held[1]).warmUp();
    equal(Usage.now().handles, before.handles + 3);
    that(Usage.now().descriptors > before.descriptors, "an open DSP holds a descriptor");

    // Any view of shared memory keeps it.
    held[2] = ((Tensor) held[2]).getBuffer().slice().asFloatBuffer().put(0, 5);
    held[0] = held[1] = null;
    collectUntil("the model and the session are reclaimed", () -> Usage.now().handles <= before.handles + 1);
    collectGarbage();
    equal(Usage.now().handles, before.handles + 1);
    equal(((FloatBuffer) held[2]).get(0), 5f);

    held[2] = null;
    collectUntil("the memory is reclaimed", () -> Usage.now().handles == before.handles);
    equal(Usage.now().descriptors, before.descriptors);
  }
}
