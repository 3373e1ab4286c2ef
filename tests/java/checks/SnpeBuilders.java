package checks;

import static checks.Check.*;
import static com.qualcomm.qti.snpe.NeuralNetwork.Runtime.*;

import android.app.Application;
import com.qualcomm.qti.snpe.*;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.logging.LogRecord;
import java.util.logging.StreamHandler;

/** How SNPE's builder chooses runtimes, and takes models that are not quantised. There is no GPU here. */
public final class SnpeBuilders {
  private SnpeBuilders() {}

  private static SNPE.NeuralNetworkBuilder of(String path) throws IOException {
    return new SNPE.NeuralNetworkBuilder(new Application()).setModel(new File(path));
  }

  private static NeuralNetwork.Runtime runtimeOf(SNPE.NeuralNetworkBuilder builder) {
    NeuralNetwork network = builder.build();
    network.release();
    return network.getRuntime();
  }

  public static void fallsBackOnlyWhenAsked() throws Exception {
    equal(runtimeOf(of("model.dlc")), CPU);
    equal(runtimeOf(of("model.dlc").setRuntimeOrder(GPU, AIP, DSP, GPU_FLOAT16, CPU)), AIP);
    fails(SnpeError.NativeException.class, "not quantised", of("model.onnx").setRuntimeOrder(DSP)::build);
    fails(IllegalStateException.class, "OpenCL", of("model.onnx").setRuntimeOrder(GPU)::build);
    equal(runtimeOf(of("model.onnx").setRuntimeOrder(DSP).setCpuFallbackEnabled(true)), CPU);
  }

  public static void takesEveryProfileAndPriority() throws Exception {
    for (NeuralNetwork.PerformanceProfile profile : NeuralNetwork.PerformanceProfile.values()) {
      equal(runtimeOf(of("model.onnx").setPerformanceProfile(profile)), CPU);
    }
    for (NeuralNetwork.ExecutionPriorityHint hint : NeuralNetwork.ExecutionPriorityHint.values()) {
      equal(runtimeOf(of("model.onnx").setExecutionPriorityHint(hint).setStorageDirectory(".")), CPU);
    }
  }

  public static void logsWhyARuntimeIsMissing() throws Exception {
    List<String> lines = new ArrayList<>();
    SNPE.logger.initializeLogging(new Application(), NeuralNetwork.LogLevel.LOG_VERBOSE);
    java.util.logging.Logger.getLogger(SNPE.LOG_TAG).addHandler(new StreamHandler() {
      @Override
      public void publish(LogRecord record) {
        lines.add(record.getMessage());
      }
    });
    equal(of("model.onnx").isRuntimeSupported(GPU), false);
    SNPE.logger.terminateLogging();
    equal(of("model.onnx").isRuntimeSupported(GPU_FLOAT16), false);
    that(lines.size() == 1 && lines.get(0).contains("OpenCL"), lines + " is one line about OpenCL");
    equal(SNPE.getRuntimeVersion(new Application()), "1.68.0.staffa-" + org.staffa.Staffa.getVersion());
  }

  public static void takesAPackageOfOperators() throws Exception {
    fails(IllegalStateException.class, "Copy", of("copy.onnx")::build);
    that(SNPE.addOpPackage(new Application(), "plain/libUdoPlainReg.so"), "the package is added");
    NeuralNetwork network = of("copy.onnx").build();
    equal(Snpe.run(network, "x", new float[] {1, -2}, "y"), new float[] {1, -2});
    network.release();
  }

  public static void refusesABadModel() throws Exception {
    SNPE.NeuralNetworkBuilder empty = new SNPE.NeuralNetworkBuilder(new Application());
    fails(IllegalStateException.class, "setModel", empty::build);
    fails(IOException.class, "absent.dlc", () -> of("absent.dlc"));
    fails(IOException.class, "fewer than 9", () -> empty.setModel(new ByteArrayInputStream(new byte[8]), 9));
    fails(IllegalStateException.class, "", empty.setModel(new ByteArrayInputStream(new byte[8]), 8)::build);
    fails(IllegalStateException.class, "absent", of("model.dlc").setOutputLayers("absent")::build);
    fails(
        IllegalStateException.class, "absent.so", () -> SNPE.addOpPackage(new Application(), "./absent.so"));
    fails(IllegalArgumentException.class, "empty", () -> empty.setRuntimeOrder());
  }

  public static void exchangesIntegersAndSizesThatDependOnData() throws Exception {
    fails(IllegalStateException.class, "open shape", of("nonzero.onnx")::build);
    NeuralNetwork network =
        of("nonzero.onnx").setInputDimensions(Collections.singletonMap("x", new int[] {4})).build();
    equal(Snpe.run(network, "x", new float[] {0, -7, 0, 2}, "y"), new float[] {1, 3});
    equal(Snpe.run(network, "x", new float[4], "y"), new float[0]);
    fails(IllegalArgumentException.class, "INT32, which cannot hold 0.5",
        () -> Snpe.run(network, "x", new float[] {0.5f, 0, 0, 0}, "y"));
    network.release();
  }

  public static void followsTheStepsThatATfliteFileStates() throws Exception {
    // Its int8 input and output stand for (value + 10) / 2, and it is a ReLU.
    NeuralNetwork network = of("stated.tflite").build();
    String input = network.getInputTensorsNames().iterator().next();
    String output = network.getOutputTensorsNames().iterator().next();
    equal(
        Snpe.run(network, input, new float[] {-3, 1.5f, 2.2f, 900}, output), new float[] {0, 1.5f, 2, 68.5f});
    network.release();
  }

  public static void coversAFloatOutputWithItsOwnRange() throws Exception {
    NeuralNetwork network = of("pixels.onnx").build();
    equal(network.getTensorAttributes("y").getEncoding(), UserBufferTensor.Encoding.FLOAT);
    // The published example of SNPE's rule: -1.8, -1, 0 and 0.5 become 0, 89, 200 and 255.
    ByteBuffer in = direct(105).put(new byte[] {0, 8, 18, 23});
    ByteBuffer out = direct(105);
    int[] strides = {105, 21, 3, 1};
    Map<String, UserBufferTensor> outputs =
        Collections.singletonMap("y", network.createTF8UserBufferTensor(105, strides, 0, 1, out));
    network.execute(
        Collections.singletonMap("x", network.createTF8UserBufferTensor(105, strides, 18, 0.1f, in)),
        outputs);
    for (int due : new int[] {0, 89, 200, 255}) equal(out.get() & 0xFF, due);
    near(new float[] {outputs.get("y").getMin(), outputs.get("y").getMax()},
        new float[] {-1.803922f, 0.496078f}, 1e-6f);
    network.release();
  }
}
