package checks;

import java.io.File;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.staffa.Model;
import org.staffa.Session;
import org.staffa.StaffaException;

/** Usage: Check CLASS RUNTIME. Calls each public method of the class, in the folder that has the models. */
public final class Check {
  interface Action {
    void run() throws Exception;
  }

  static String runtime;

  private Check() {}

  public static void main(String[] arguments) throws Throwable {
    runtime = arguments[1];
    Class<?> checks = Class.forName("checks." + arguments[0]);
    Method[] methods = checks.getMethods();
    Arrays.sort(methods, Comparator.comparing(Method::getName));
    for (Method method : methods) {
      if (method.getDeclaringClass() != checks)
        continue;
      try {
        method.invoke(null);
      } catch (InvocationTargetException failure) {
        throw failure.getCause();
      }
      System.out.println("passed " + method.getName());
    }
  }

  static void that(boolean holds, String claim) {
    if (!holds)
      throw new AssertionError("not true: " + claim);
  }

  static void equal(Object given, Object due) {
    that(Objects.deepEquals(given, due), Arrays.deepToString(new Object[] {given, "equals", due}));
  }

  static void near(float[] given, float[] due, float tolerance) {
    equal(given.length, due.length);
    for (int i = 0; i < due.length; ++i) {
      that(
          Math.abs(given[i] - due[i]) <= tolerance, "element " + i + ", " + given[i] + ", is near " + due[i]);
    }
  }

  static <T extends Throwable> T fails(Class<T> type, String cause, Action action) {
    try {
      action.run();
    } catch (Exception error) {
      if (type.isInstance(error) && String.valueOf(error.getMessage()).contains(cause))
        return type.cast(error);
      throw new AssertionError("due: " + type.getName() + " with \"" + cause + "\"", error);
    }
    throw new AssertionError("nothing failed with \"" + cause + "\"");
  }

  static void fails(StaffaException.Status status, String cause, Action action) {
    equal(fails(StaffaException.class, cause, action).getStatus(), status);
  }

  static void refused(String cause, Action action) {
    fails(StaffaException.Status.INVALID_ARGUMENT, cause, action);
  }

  static void usedTheRuntime(Session session) {
    equal(session.describe().getDspCalls() > 0, runtime.equals("dsp"));
  }

  static Session session(String path) {
    return session(path, runtime);
  }

  static Session session(String path, String runtimes) {
    try (Model model = Model.open(new File(path))) {
      return new Session(model, runtimes);
    }
  }

  static byte[] bytes(String path) throws IOException {
    return Files.readAllBytes(Paths.get(path));
  }

  static float[] floats(String path) throws IOException {
    FloatBuffer all = ByteBuffer.wrap(bytes(path)).order(ByteOrder.nativeOrder()).asFloatBuffer();
    float[] values = new float[all.remaining()];
    all.get(values);
    return values;
  }

  static ByteBuffer direct(int size) {
    return ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
  }

  static ByteBuffer direct(byte[] bytes) {
    ByteBuffer buffer = direct(bytes.length).put(bytes);
    buffer.flip();
    return buffer;
  }

  static int argmax(float[] values) {
    int best = 0;
    for (int i = 0; i < values.length; ++i) best = values[i] > values[best] ? i : best;
    return best;
  }

  static void collectUntil(String claim, Callable<Boolean> holds) throws Exception {
    for (int attempt = 0; attempt < 300 && !holds.call(); ++attempt) {
      System.gc();
      Thread.sleep(20);
    }
    that(holds.call(), claim);
  }

  /** Direct buffers are freed by another thread, some time after they are collected. */
  static void collectGarbage() throws Exception {
    WeakReference<Object> witness = new WeakReference<>(new Object());
    collectUntil("garbage is collected", () -> witness.get() == null);
    Thread.sleep(100);
  }
}
