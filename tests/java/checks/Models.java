package checks;

import static checks.Check.*;

import java.io.File;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import org.staffa.*;
import org.staffa.StaffaException.Status;

/** Describes and changes float models. */
public final class Models {
  // Modified UTF-8 would spell the cat, which is beyond the first plane, in six bytes.
  private static final String NAME = "entr\u00e9e \ud83d\udc08";

  private Models() {}

  public static void describesPorts() {
    try (Model real = Model.open(new File("model.onnx"));
        Model quantised = Model.open(new File("model.stf"))) {
      equal(real.getInputs().toString(), "[x: FLOAT32 [1, 3, 8, 6]]");
      equal(real.getInputs().get(0).getEncoding(), null);
      equal(real.isQuantized(), false);
      equal(quantised.isQuantized(), true);
      Encoding encoding = quantised.getInputs().get(0).getEncoding();
      equal(new long[] {encoding.getBits(), encoding.getAxis(), encoding.getBlockSize()},
          new long[] {8, -1, 0});
      equal(real.getLayerOutputs("pool"), Arrays.asList("pool"));
    }
  }

  public static void passesRealUtf8BothWays() {
    try (Model model = Model.open(new File("names.onnx")); Session session = new Session(model)) {
      equal(model.getInputs().get(0).getName(), NAME);
      equal(model.getMetadata().get(NAME), "a\0b");
      Map<String, Tensor> outputs =
          session.run(Collections.singletonMap(NAME, Tensor.of(new long[] {1, -2}, 2)));
      equal(outputs.get("negated").toLongArray(), new long[] {-1, 2});
      refused("input '" + NAME + "'", () -> session.bindInput(NAME, Tensor.of(new int[] {1}, 1)));
      equal(model.getInputs().get(0).hasFixedShape(), false);
      model.setInputShapes(Collections.singletonMap(NAME, new long[] {5}));
      equal(model.getInputs().get(0).getShape(), new long[] {5});
      equal(session.getInputs().get(0).getShape(), new long[] {-1});
      refused("NUL", () -> model.getLayerOutputs("negated\0"));
      refused("surrogate", () -> model.getLayerOutputs("\ud83d"));
    }
  }

  public static void takesAnEmptyTensor() {
    try (Session session = session("names.onnx")) {
      Tensor result = session.run(Collections.singletonMap(NAME, Tensor.of(new long[0], 0))).get("negated");
      equal(result.getShape(), new long[] {0});
    }
  }

  public static void choosesOutputsAndLayoutAndSaves() throws Exception {
    File saved = File.createTempFile("saved", ".stf", new File("."));
    try (Model model = Model.open(new File("model.onnx"), new Model.Options().outputs("pool", "scores"))) {
      model.putChannelsLast("x");
      model.save(saved);
    }
    try (Model model = Model.open(saved);
        Session session = new Session(model, new SessionOptions().outputs("scores").threads(2))) {
      equal(model.getOutputs().toString(), "[pool: FLOAT32 [1, 4, 3, 5], scores: FLOAT32 [1, 4]]");
      Map<String, Tensor> outputs = session.run(Collections.singletonMap("x", Sessions.input()));
      equal(outputs.keySet(), Collections.singleton("scores"));
      near(outputs.get("scores").toFloatArray(), floats("float_scores.raw"), 1e-4f);
    }
  }

  public static void addsStates() {
    try (Model model = Model.open(new File("stream.onnx"))) {
      model.addStates(Collections.singletonMap("next", "total"));
      equal(model.getStates().toString(), "[total: FLOAT32 [1, 4]]");
      try (Session session = new Session(model)) {
        session.bindInput("x", Tensor.of(new float[] {4, 8, 0, -4}, 1, 4));
        session.run();
        session.run();
        equal(session.getOutput("y").toFloatArray(), new float[] {6, 12, 0, -6});
        equal(session.readState("total").toFloatArray(), new float[] {3, 6, 0, -3});
      }
    }
  }

  public static void givesEachFailureItsStatus() throws Exception {
    fails(Status.IO_ERROR, "absent.stf", () -> Model.open(new File("absent.stf")));
    fails(Status.INVALID_MODEL, "", () -> Model.open(Arrays.copyOf(bytes("model.stf"), 200)));
    fails(Status.INVALID_MODEL, "", () -> Model.open(new byte[0]));
    fails(StaffaException.class, "absent.so",
        () -> Model.open(bytes("model.stf"), new Model.Options().udoLibraries("./absent.so")));
    fails(StaffaException.class, "signature",
        () -> Model.open(bytes("model.stf"), new Model.Options().signature("s")));
    refused("there is no runtime 'npu'", () -> Staffa.isAvailable("npu"));
    fails(Status.UNAVAILABLE, "OpenCL", () -> Staffa.checkRuntime("gpu"));
    equal(Staffa.isAvailable("gpu"), false);
    try (Model model = Model.open(new File("model.onnx")); Session onDsp = new Session(model, "dsp")) {
      fails(Status.UNSUPPORTED, "not quantised", onDsp::prepare);
      refused("sprint", () -> new Session(model, new SessionOptions().performanceProfile("sprint")));
      refused("urgent", () -> new Session(model, new SessionOptions().priority("urgent")));
      refused("-1", () -> new Session(model, new SessionOptions().threads(-1)));
      refused("-1 ms", () -> new SessionOptions().timeoutMillis(-1));
    }
  }
}
