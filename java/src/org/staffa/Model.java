package org.staffa;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.LongStream;

/**
 * An ONNX, TFLite, DLC, MNN or .stf model in memory. Threads that share one take turns. Changing or closing
 * it does not affect the sessions that were made from it.
 */
public final class Model implements AutoCloseable {
  /** How to open a model. */
  public static final class Options {
    private byte[] outputs = {};
    private byte[] signature = {};
    private byte[] udoLibraries = {};
    private byte[] udoConfigs = {};

    public Options() {}

    /** Tensors to give in place of the model's outputs. Nodes after them need not be supported. */
    public Options outputs(String... tensors) {
      outputs = Utf8.encodeAll(tensors, "an output's name");
      return this;
    }

    /** One of a TFLite file's signatures. */
    public Options signature(String name) {
      signature = Utf8.encode(name, "the signature");
      return this;
    }

    /** Registration libraries of user-defined operators. Loading one runs its code. */
    public Options udoLibraries(String... paths) {
      udoLibraries = Utf8.encodeAll(paths, "a library's path");
      return this;
    }

    /** The JSON texts of the package configs of user-defined operators. */
    public Options udoConfigs(String... texts) {
      udoConfigs = Utf8.encodeAll(texts, "a config");
      return this;
    }
  }

  private final Handle handle;

  private Model(byte[] source, boolean isPath, Options options) {
    long address = Native.openModel(
        source, isPath, options.outputs, options.signature, options.udoLibraries, options.udoConfigs);
    handle = new Handle(this, "model", address, Native::releaseModel, null);
  }

  public static Model open(File file) {
    return open(file, new Options());
  }

  public static Model open(File file, Options options) {
    return new Model(Utf8.encode(file.getPath(), "the model's path"), true, options);
  }

  public static Model open(byte[] bytes) {
    return open(bytes, new Options());
  }

  public static Model open(byte[] bytes, Options options) {
    return new Model(Objects.requireNonNull(bytes, "the model's bytes are null"), false, options);
  }

  public static Model open(InputStream stream) throws IOException {
    return open(stream, new Options());
  }

  /** Reads a stream, such as an asset's, to its end, and leaves it open. */
  public static Model open(InputStream stream, Options options) throws IOException {
    ByteArrayOutputStream all = new ByteArrayOutputStream(stream.available());
    byte[] piece = new byte[1 << 16];
    for (int count = stream.read(piece); count >= 0; count = stream.read(piece)) all.write(piece, 0, count);
    return open(all.toByteArray(), options);
  }

  public List<Port> getInputs() {
    return ports().inputs;
  }

  public List<Port> getOutputs() {
    return ports().outputs;
  }

  /** The tensors that a session keeps from one run to the next, by the names of their inputs. */
  public List<Port> getStates() {
    return ports().states;
  }

  public synchronized boolean isQuantized() {
    return Native.isQuantized(address());
  }

  /** The values are read as UTF-8. */
  public synchronized Map<String, String> getMetadata() {
    Map<String, String> entries = new LinkedHashMap<>();
    Message message = new Message(Native.metadata(address()));
    while (message.hasMore()) entries.put(message.text(), message.text());
    return entries;
  }

  /** The names of the tensors that a layer of the source model writes. */
  public synchronized List<String> getLayerOutputs(String layer) {
    List<String> names = new ArrayList<>();
    Message message = new Message(Native.layerOutputs(address(), Utf8.encode(layer, "the layer's name")));
    while (message.hasMore()) names.add(message.text());
    return names;
  }

  /** Sets shapes by input name. A size of -1 stays open. */
  public synchronized void setInputShapes(Map<String, long[]> shapes) {
    List<String> names = new ArrayList<>();
    LongStream.Builder numbers = LongStream.builder();
    for (Map.Entry<String, long[]> entry : shapes.entrySet()) {
      long[] shape = entry.getValue();
      names.add(entry.getKey());
      numbers.add(shape.length);
      Arrays.stream(shape).forEach(numbers);
    }
    byte[] inputs = Utf8.encodeAll(names.toArray(new String[0]), "an input's name");
    Native.setInputShapes(address(), inputs, numbers.build().toArray());
  }

  /** Lets an input take frames. */
  public synchronized void setPreparation(String input, Preparation preparation) {
    preparation.storeIn(address(), Utf8.encode(input, "the input's name"));
  }

  /** Makes each output, which is a key, the named input of the next run. */
  public void addStates(Map<String, String> inputsByOutput) {
    addStates(inputsByOutput, 0);
  }

  /** The same, with the most rows that a growing state may hold. 0 keeps the default. */
  public synchronized void addStates(Map<String, String> inputsByOutput, long capacity) {
    List<String> names = new ArrayList<>();
    for (Map.Entry<String, String> pair : inputsByOutput.entrySet()) {
      names.add(pair.getKey());
      names.add(pair.getValue());
    }
    Native.addStates(address(), Utf8.encodeAll(names.toArray(new String[0]), "a state's name"), capacity);
  }

  /** Changes image inputs and outputs from NCHW to NHWC, as SNPE's converters do, apart from those named. */
  public synchronized void putChannelsLast(String... kept) {
    Native.putChannelsLast(address(), Utf8.encodeAll(kept, "a port's name"));
  }

  /** Writes an .stf file. On failure an existing file is untouched. */
  public synchronized void save(File file) {
    Native.saveModel(address(), Utf8.encode(file.getPath(), "the model's path"));
  }

  @Override
  public synchronized void close() {
    handle.close();
  }

  /** The caller holds this model's lock. */
  long address() {
    return handle.address();
  }

  private synchronized Ports ports() {
    return new Ports(Native.modelPorts(address()));
  }
}
