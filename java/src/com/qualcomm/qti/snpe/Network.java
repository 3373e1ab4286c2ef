package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.staffa.Port;
import org.staffa.Session;
import org.staffa.StaffaException;

/** SNPE's network, on a session that has been prepared. */
final class Network implements NeuralNetwork {
  private final Session session;
  private final Runtime runtime;
  private final List<String> outputLayers;
  private final String modelVersion;
  private final Map<String, NetworkPort> inputPorts;
  private final Map<String, NetworkPort> outputPorts;

  Network(Session session, Runtime runtime, List<String> outputLayers, String modelVersion) {
    this.session = session;
    this.runtime = runtime;
    this.outputLayers = outputLayers;
    this.modelVersion = modelVersion;
    inputPorts = byName(session.getInputs());
    outputPorts = byName(session.getOutputs());
  }

  @Override
  public Set<String> getInputTensorsNames() {
    return new LinkedHashSet<>(inputPorts.keySet());
  }

  @Override
  public Set<String> getOutputTensorsNames() {
    return new LinkedHashSet<>(outputPorts.keySet());
  }

  @Override
  public Map<String, int[]> getInputTensorsShapes() {
    return shapesOf(inputPorts);
  }

  @Override
  public Map<String, int[]> getOutputTensorsShapes() {
    return shapesOf(outputPorts);
  }

  @Override
  public Set<String> getOutputLayers() {
    return outputLayers.isEmpty() ? getOutputTensorsNames() : new LinkedHashSet<>(outputLayers);
  }

  @Override
  public TensorAttributes getTensorAttributes(String name) {
    NetworkPort port = inputPorts.getOrDefault(name, outputPorts.get(name));
    if (port != null)
      return port;
    throw new IllegalArgumentException("the network has no tensor '" + name + "'; it has "
        + inputPorts.keySet() + " and " + outputPorts.keySet());
  }

  @Override
  public Runtime getRuntime() {
    return runtime;
  }

  @Override
  public String getModelVersion() {
    return modelVersion;
  }

  @Override
  public FloatTensor createFloatTensor(int... shape) {
    if (shape == null)
      throw new IllegalArgumentException("the shape is null; the inputs are " + inputPorts.keySet());
    return new FloatTensor(shape);
  }

  @Override
  public TF8UserBufferTensor createTF8UserBufferTensor(
      int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer) {
    return new TF8UserBufferTensor(size, strides, stepExactly0, stepSize, buffer);
  }

  @Override
  public TF16UserBufferTensor createTF16UserBufferTensor(
      int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer) {
    return new TF16UserBufferTensor(size, strides, stepExactly0, stepSize, buffer);
  }

  @Override
  public synchronized Map<String, FloatTensor> execute(Map<String, FloatTensor> inputs) {
    checkNames(inputs, inputPorts, "input");
    forEach(inputPorts, port -> port.bindInput(given(inputs, port).values()));
    forEach(outputPorts, port -> port.bindOutput(null));
    run();
    Map<String, FloatTensor> outputs = new LinkedHashMap<>();
    forEach(outputPorts, port -> outputs.put(port.name, port.collect()));
    return outputs;
  }

  @Override
  public synchronized boolean execute(
      Map<String, ? extends UserBufferTensor> inputs, Map<String, ? extends UserBufferTensor> outputs) {
    checkNames(inputs, inputPorts, "input");
    checkNames(outputs, outputPorts, "output");
    forEach(inputPorts, port -> port.bindInput(given(inputs, port)));
    forEach(outputPorts, port -> port.bindOutput(outputs.get(port.name)));
    run();
    forEach(outputPorts, port -> {
      if (outputs.get(port.name) != null)
        port.collect(outputs.get(port.name));
    });
    return true;
  }

  @Override
  public void release() {
    session.close();
  }

  private void run() {
    try {
      session.run();
    } catch (StaffaException error) {
      throw new SnpeError.NativeException(error);
    }
  }

  private Map<String, NetworkPort> byName(List<Port> ports) {
    Map<String, NetworkPort> named = new LinkedHashMap<>();
    for (Port port : ports) named.put(port.getName(), new NetworkPort(session, port));
    return named;
  }

  private static Map<String, int[]> shapesOf(Map<String, NetworkPort> ports) {
    Map<String, int[]> shapes = new LinkedHashMap<>();
    for (NetworkPort port : ports.values()) shapes.put(port.name, port.getDims());
    return shapes;
  }

  private static void checkNames(Map<String, ?> tensors, Map<String, NetworkPort> ports, String kind) {
    for (String name : tensors.keySet()) {
      if (!ports.containsKey(name)) {
        throw new IllegalArgumentException(
            "the network has no " + kind + " '" + name + "'; it has " + ports.keySet());
      }
    }
  }

  private static <T> T given(Map<String, T> tensors, NetworkPort port) {
    T tensor = tensors.get(port.name);
    if (tensor == null)
      throw new IllegalArgumentException("nothing was given for it");
    return tensor;
  }

  /** A refusal gets the name of its tensor. */
  private static void forEach(Map<String, NetworkPort> ports, Consumer<NetworkPort> action) {
    for (NetworkPort port : ports.values()) {
      try {
        action.accept(port);
      } catch (IllegalArgumentException | StaffaException error) {
        throw new IllegalArgumentException("tensor '" + port.name + "': " + error.getMessage(), error);
      }
    }
  }
}
