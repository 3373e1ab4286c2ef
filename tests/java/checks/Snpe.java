package checks;

import static checks.Check.*;

import android.app.Application;
import com.qualcomm.qti.snpe.*;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** SNPE's interface on a runtime, called as public applications call it. model.dlc takes NHWC. */
public final class Snpe {
  private static final int[] STRIDES = {144, 18, 3, 1};

  private Snpe() {}

  static NeuralNetwork.Runtime target() {
    return runtime.equals("dsp") ? NeuralNetwork.Runtime.DSP : NeuralNetwork.Runtime.CPU;
  }

  static SNPE.NeuralNetworkBuilder builder() {
    return new SNPE.NeuralNetworkBuilder(new Application())
        .setRuntimeOrder(target())
        .setCpuFixedPointMode(true);
  }

  static float[] run(NeuralNetwork network, String input, float[] values, String output) {
    FloatTensor tensor = network.createFloatTensor(network.getInputTensorsShapes().get(input));
    tensor.write(values, 0, values.length);
    return read(network.execute(Collections.singletonMap(input, tensor)).get(output));
  }

  static float[] read(FloatTensor tensor) {
    float[] values = new float[tensor.getSize()];
    equal(tensor.read(values, 0, values.length), values.length);
    return values;
  }

  /** SNPE's interface counts no calls to the DSP, so this asks the session behind it. */
  static void ranOnTheTarget(NeuralNetwork network) throws ReflectiveOperationException {
    equal(network.getRuntime(), target());
    Field session = network.getClass().getDeclaredField("session");
    session.setAccessible(true);
    usedTheRuntime((org.staffa.Session) session.get(network));
  }

  /** It has the catch clauses that applications have, which must compile. */
  private static NeuralNetwork load(SNPE.NeuralNetworkBuilder builder) {
    try {
      builder.setModel(new File("model.dlc"));
    } catch (IOException error) {
      throw new AssertionError(error);
    }
    try {
      NeuralNetwork network = builder.build();
      equal(network.getRuntime(), target());
      return network;
    } catch (IllegalStateException | IllegalArgumentException error) {
      throw new AssertionError(error);
    }
  }

  public static void runsFloatTensorsFromAStream() throws Exception {
    Application application = new Application();
    NeuralNetwork network;
    try (InputStream stream = new FileInputStream("model.dlc")) {
      SNPE.NeuralNetworkBuilder builder =
          builder()
              .setDebugEnabled(false)
              .setModel(stream, stream.available())
              .setCpuFallbackEnabled(true)
              .setUseUserSuppliedBuffers(false)
              .setUnsignedPD(true)
              .setRuntimeCheckOption(NeuralNetwork.RuntimeCheckOption.UNSIGNEDPD_CHECK)
              .setInitCacheEnabled(true, "tag", application)
              .setPerformanceProfile(NeuralNetwork.PerformanceProfile.BURST)
              .setExecutionPriorityHint(NeuralNetwork.ExecutionPriorityHint.HIGH);
      that(builder.isRuntimeSupported(target()), "the runtime is supported");
      network = builder.build();
    }
    equal(network.getRuntime(), target());
    equal(network.getInputTensorsNames(), Collections.singleton("x"));
    equal(network.getInputTensorsShapes().get("x"), new int[] {1, 8, 6, 3});
    equal(network.getOutputTensorsShapes().get("scores"), new int[] {1, 4});

    float[] x = floats("nhwc.raw");
    FloatTensor tensor = network.createFloatTensor(1, 8, 6, 3);
    for (int pixel = 0; pixel < 48; ++pixel) tensor.write(x, 3 * pixel, 3, 0, pixel / 6, pixel % 6);
    Map<String, FloatTensor> inputs = new HashMap<>();
    inputs.put("x", tensor);
    Map<String, FloatTensor> outputs = network.execute(inputs);
    ranOnTheTarget(network);
    run(network, "x", new float[144], "scores");
    network.release();
    network.release();
    equal(read(outputs.get("scores")), floats("dlc_scores.raw"));
    equal(outputs.get("scores").read(0, 2), floats("dlc_scores.raw")[2]);
    fails(IllegalStateException.class, "closed", () -> network.execute(inputs));
  }

  public static void givesAnInnerLayerWithItsChannelsLast() throws Exception {
    NeuralNetwork network = load(builder().setOutputLayers("pool").setOutputTensors("scores"));
    equal(network.getOutputLayers(), Collections.singleton("pool"));
    equal(network.getOutputTensorsShapes().get("pool"), new int[] {1, 4, 3, 5});
    equal(run(network, "x", floats("nhwc.raw"), "pool"), floats("dlc_pool.raw"));
    equal(run(network, "x", floats("nhwc.raw"), "scores"), floats("dlc_scores.raw"));
    network.release();
  }

  public static void usesTheModelsOwnValuesInUserBuffers() throws Exception {
    NeuralNetwork network = load(builder().setUseUserSuppliedBuffers(true));
    TensorAttributes attributes = network.getTensorAttributes("x");
    equal(attributes.getEncoding(), UserBufferTensor.Encoding.TF8);
    equal(attributes.getElementSize(), 1);
    org.staffa.Encoding own;
    try (org.staffa.Model model = org.staffa.Model.open(new File("model.dlc"))) {
      own = model.getInputs().get(0).getEncoding();
    }
    int zero = own.getZeroPoints()[0];
    float step = own.getScales()[0];
    ByteBuffer in = direct(144);
    for (float real : floats("nhwc.raw"))
      in.put((byte) Math.max(0, Math.min(255, Math.rint(real / step) + zero)));
    ByteBuffer out = ByteBuffer.allocateDirect(4);
    Map<String, TF8UserBufferTensor> inputs = new HashMap<>();
    Map<String, TF8UserBufferTensor> outputs = new HashMap<>();
    inputs.put("x", network.createTF8UserBufferTensor(144, STRIDES, zero, step, in));
    outputs.put("scores", network.createTF8UserBufferTensor(4, new int[] {4, 1}, 0, 1, out));
    that(network.execute(inputs, outputs), "it runs");
    ranOnTheTarget(network);

    TF8UserBufferTensor scores = outputs.get("scores");
    for (float due : floats("dlc_scores.raw")) {
      equal(((out.get() & 0xFF) - scores.getStepExactly0()) * scores.getQuantizedStepSize(), due);
    }
    equal(scores.getMin(), -scores.getStepExactly0() * scores.getQuantizedStepSize());
    equal(run(network, "x", floats("nhwc.raw"), "scores"), floats("dlc_scores.raw"));
    network.release();
  }

  public static void convertsOtherStepsAndStrides() throws Exception {
    NeuralNetwork network = load(builder());
    // Steps of 1/4096, with a gap after each pixel.
    float[] x = floats("nhwc.raw");
    ByteBuffer in = direct(48 * 8);
    for (int i = 0; i < x.length; ++i) {
      int value = Math.round(x[i] * 4096);
      in.putChar(i / 3 * 8 + i % 3 * 2, (char) (value + 30000));
      x[i] = value / 4096f;
    }
    ByteBuffer out = direct(16);
    UserBufferTensor input =
        network.createTF16UserBufferTensor(384, new int[] {384, 48, 8, 2}, 30000, 1f / 4096, in);
    UserBufferTensor scores = network.createTF16UserBufferTensor(16, new int[] {16, 4}, 0, 1, out);
    network.execute(Collections.singletonMap("x", input), Collections.singletonMap("scores", scores));
    float[] given = new float[4];
    for (int i = 0; i < 4; ++i)
      given[i] = (out.getChar(4 * i) - scores.getStepExactly0()) * scores.getQuantizedStepSize();
    near(given, run(network, "x", x, "scores"), scores.getQuantizedStepSize() / 2);
    network.release();
  }

  public static void namesEachMistake() throws Exception {
    NeuralNetwork network = load(builder());
    FloatTensor tensor = network.createFloatTensor(2, 3);
    Class<IllegalArgumentException> wrong = IllegalArgumentException.class;
    fails(wrong, "outside the shape [2, 3]", () -> tensor.write(1f, 0, 3));
    fails(wrong, "outside the shape", () -> tensor.read(0, 0, 0));
    fails(wrong, "do not fit", () -> tensor.write(new float[4], 0, 4, 1));
    fails(wrong, "an array of 4", () -> tensor.read(new float[4], 2, 3));
    equal(tensor.read(new float[9], 0, 9, 1, 1), 2);
    fails(wrong, "shape", () -> network.createFloatTensor(1 << 16, 1 << 16));
    fails(wrong, "the inputs are [x]",
        () -> network.createFloatTensor(network.getInputTensorsShapes().get("y")));
    fails(wrong, "tensor 'x': it has 144 elements, not 6",
        () -> network.execute(Collections.singletonMap("x", tensor)));
    fails(wrong, "no input 'y'", () -> network.execute(Collections.singletonMap("y", tensor)));
    fails(wrong, "nothing was given", () -> network.execute(Collections.emptyMap()));
    tensor.release();
    fails(IllegalStateException.class, "released", () -> tensor.read(0));

    fails(wrong, "Java heap",
        () -> network.createTF8UserBufferTensor(144, STRIDES, 0, 1, ByteBuffer.allocate(144)));
    fails(wrong, "has 100 bytes", () -> network.createTF8UserBufferTensor(144, STRIDES, 0, 1, direct(100)));
    fails(wrong, "stepExactly0 of 256",
        () -> network.createTF8UserBufferTensor(144, STRIDES, 256, 1, direct(144)));
    fails(wrong, "nativeOrder",
        () -> network.createTF16UserBufferTensor(2, STRIDES, 0, 1, ByteBuffer.allocateDirect(2)));
    Map<String, UserBufferTensor> none = Collections.emptyMap();
    fails(wrong, "needs 144 bytes",
        ()
            -> network.execute(Collections.singletonMap(
                                   "x", network.createTF8UserBufferTensor(143, STRIDES, 0, 1, direct(144))),
                none));
    fails(wrong, "step size of 0",
        ()
            -> network.execute(Collections.singletonMap(
                                   "x", network.createTF8UserBufferTensor(144, STRIDES, 0, 0, direct(144))),
                none));
    Map<String, UserBufferTensor> inputs =
        Collections.singletonMap("x", network.createTF8UserBufferTensor(144, STRIDES, 0, 1, direct(144)));
    UserBufferTensor readOnly =
        network.createTF8UserBufferTensor(4, new int[] {4, 1}, 0, 1, direct(4).asReadOnlyBuffer());
    fails(wrong, "read-only", () -> network.execute(inputs, Collections.singletonMap("scores", readOnly)));
    inputs.get("x").release();
    fails(IllegalStateException.class, "released", () -> network.execute(inputs, none));
    network.release();
  }
}
