package com.qualcomm.qti.snpe;

import com.qualcomm.qti.snpe.NeuralNetwork.Runtime;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import org.staffa.Model;
import org.staffa.Port;
import org.staffa.Report;
import org.staffa.Session;
import org.staffa.SessionOptions;

/** What a builder has been told, and how Staffa makes a network of it. */
final class NetworkRecipe {
  /** The registration libraries that every later network gets. */
  static final Set<String> opPackages = new CopyOnWriteArraySet<>();

  // SNPE clips an input that is out of range.
  final SessionOptions options = new SessionOptions().checkInputs(false);
  File modelFile;
  byte[] modelBytes;
  List<Runtime> order = Collections.singletonList(Runtime.CPU);
  boolean fallsBackToCpu;
  boolean cpuIsFixedPoint;
  List<String> outputLayers = Collections.emptyList();
  List<String> outputTensors = Collections.emptyList();
  Map<String, long[]> inputShapes = Collections.emptyMap();

  /** Staffa's name for a runtime. */
  String nameOf(Runtime runtime) {
    switch (runtime) {
      case CPU:
        return cpuIsFixedPoint ? "cpu" : "cpu-fp32";
      case GPU:
        return "gpu";
      case GPU_FLOAT16:
        return "gpu-fp16";
      default:
        return "dsp";
    }
  }

  Network build() {
    if (modelFile == null && modelBytes == null)
      throw new IllegalStateException("call setModel before build");
    Map<String, Runtime> runtimes = runtimesByName();
    try (Model model = open(chosenOutputs())) {
      if (!inputShapes.isEmpty())
        model.setInputShapes(inputShapes);
      Map<String, String> metadata = model.getMetadata();
      turnNewOutputs(model, metadata.get("snpe.kept_layouts"));
      Session session = new Session(model, options.runtimes(String.join(",", runtimes.keySet())));
      try {
        session.prepare();
        SNPE.logger.warn(session.getNotes());
        String version = metadata.getOrDefault("dlc.model-version", "N/A");
        return new Network(session, firstInUse(runtimes, session.describe()), outputLayers, version);
      } catch (RuntimeException error) {
        session.close();
        throw error;
      }
    }
  }

  private Map<String, Runtime> runtimesByName() {
    Map<String, Runtime> runtimes = new LinkedHashMap<>();
    for (Runtime runtime : order) runtimes.putIfAbsent(nameOf(runtime), runtime);
    if (fallsBackToCpu)
      runtimes.putIfAbsent(nameOf(Runtime.CPU), Runtime.CPU);
    return runtimes;
  }

  private Model open(Set<String> outputs) {
    Model.Options settings = new Model.Options().outputs(outputs.toArray(new String[0]));
    settings.udoLibraries(opPackages.toArray(new String[0]));
    return modelFile != null ? Model.open(modelFile, settings) : Model.open(modelBytes, settings);
  }

  /** Empty for the model's own. */
  private Set<String> chosenOutputs() {
    Set<String> tensors = new LinkedHashSet<>();
    if (!outputLayers.isEmpty()) {
      try (Model whole = open(Collections.emptySet())) {
        for (String layer : outputLayers) tensors.addAll(whole.getLayerOutputs(layer));
      }
    }
    tensors.addAll(outputTensors);
    return tensors;
  }

  /** Within a model from snpe-onnx-to-dlc, images are NCHW. As outputs they must be NHWC. */
  private static void turnNewOutputs(Model model, String keptLayouts) {
    if (keptLayouts == null)
      return;
    List<String> kept = new ArrayList<>(Arrays.asList(keptLayouts.split("\n")));
    kept.removeIf(String::isEmpty);
    for (Port input : model.getInputs()) kept.add(input.getName());
    model.putChannelsLast(kept.toArray(new String[0]));
  }

  private static Runtime firstInUse(Map<String, Runtime> runtimes, Report report) {
    for (Map.Entry<String, Runtime> runtime : runtimes.entrySet()) {
      for (Report.Node node : report.getNodes()) {
        if (node.getRuntime().equals(runtime.getKey()))
          return runtime.getValue();
      }
    }
    // Only conversions are left, and they run on the host.
    return Runtime.CPU;
  }
}
