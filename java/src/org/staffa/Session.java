package org.staffa;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A model that is ready to run on some runtimes. Threads that share one take turns, call by call; only {@link
 * #cancel} and {@link #close} act on a run that is under way.
 */
public final class Session implements AutoCloseable {
  private final Handle handle;
  private final Ports ports;
  // The library reads this word during a run. Its lock guards it and isClosing.
  private final ByteBuffer cancelWord = ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder());
  private boolean isClosing;
  // The bound inputs and then the bound outputs, whose addresses the library holds.
  private final Tensor[] keptBound;
  // The last run's results may lie in tensors that have been replaced since.
  private final Tensor[] keptForResults;
  // A frame or a state, while the library reads it.
  private Object keptForCall;

  /** A session on the CPU. */
  public Session(Model model) {
    this(model, new SessionOptions());
  }

  /** A session on runtimes in order of preference, such as "dsp,cpu". */
  public Session(Model model, String runtimes) {
    this(model, new SessionOptions().runtimes(runtimes));
  }

  public Session(Model model, SessionOptions options) {
    long address;
    synchronized (model) {
      address = Native.createSession(model.address(), options.runtimes, options.threads, options.outputs,
          options.performanceProfile, options.priority, options.timeoutMillis, options.cacheFolder,
          options.bufferType, options.checksInputs, cancelWord);
    }
    handle = new Handle(this, "session", address, Native::releaseSession, cancelWord);
    synchronized (this) {
      ports = new Ports(Native.sessionPorts(address));
    }
    keptBound = new Tensor[ports.inputs.size() + ports.outputs.size()];
    keptForResults = new Tensor[keptBound.length];
  }

  public List<Port> getInputs() {
    return ports.inputs;
  }

  public List<Port> getOutputs() {
    return ports.outputs;
  }

  public List<Port> getStates() {
    return ports.states;
  }

  /** Lines to show the user, such as that a listed runtime is missing. Empty if there are none. */
  public synchronized String getNotes() {
    return Utf8.decode(Native.notes(handle.address()));
  }

  /** For a bug report, a line about each runtime. */
  public synchronized String getHardware() {
    return Utf8.decode(Native.hardware(handle.address()));
  }

  /** Every later run reads the tensor in place, until the input is bound again. */
  public synchronized void bindInput(String name, Tensor tensor) {
    int index = ports.input(name);
    Native.bindInput(
        handle.address(), index, tensor.type.number, tensor.shape, tensor.byteStrides, tensor.memory);
    keptBound[index] = tensor;
  }

  /** Every later run writes the output into the tensor, until it is bound again or unbound. */
  public synchronized void bindOutput(String name, Tensor tensor) {
    int index = ports.output(name);
    if (tensor.memory.isReadOnly())
      throw StaffaException.invalid("output '" + name + "': its buffer is read-only");
    Native.bindOutput(
        handle.address(), index, tensor.type.number, tensor.shape, tensor.byteStrides, tensor.memory);
    keptBound[ports.inputs.size() + index] = tensor;
  }

  /** Later runs leave the output in the session's own memory. */
  public synchronized void unbindOutput(String name) {
    int index = ports.output(name);
    Native.bindOutput(
        handle.address(), index, ports.outputs.get(index).getType().number, new long[0], null, null);
    keptBound[ports.inputs.size() + index] = null;
  }

  /**
   * Makes an input from a picture now, by the model's preparation. The frame may then be reused or closed.
   */
  public synchronized Transform setFrame(String name, Frame frame) {
    int index = ports.input(name);
    keptForCall = frame;
    try {
      Transform toFrame = frame.giveTo(handle.address(), index);
      keptBound[index] = null;
      return toFrame;
    } finally {
      keptForCall = null;
    }
  }

  /** Compiles for the shapes that are bound, or else declared. Otherwise the first run does. */
  public synchronized void prepare() {
    Native.prepare(handle.address());
  }

  /** Prepares, and runs once on zeros. */
  public synchronized void warmUp() {
    Native.warmUp(beginRun());
  }

  /**
   * Runs on the bound inputs. After a failure there are no results, and bound outputs may be partly written.
   */
  public synchronized void run() {
    long address = beginRun();
    System.arraycopy(keptBound, 0, keptForResults, 0, keptBound.length);
    Native.run(address);
  }

  /** Binds the inputs, runs, and returns a copy of each output, in the model's order. */
  public synchronized Map<String, Tensor> run(Map<String, Tensor> inputs) {
    for (Map.Entry<String, Tensor> input : inputs.entrySet()) bindInput(input.getKey(), input.getValue());
    run();
    Map<String, Tensor> outputs = new LinkedHashMap<>();
    for (Port port : ports.outputs) outputs.put(port.getName(), getOutput(port.getName()));
    return outputs;
  }

  /** A copy of an output of the last run, which outlives later runs and the session. */
  public synchronized Tensor getOutput(String name) {
    return Tensor.copyOfLent(Native.lendOutput(handle.address(), ports.output(name)));
  }

  /** Starts a new stream. */
  public synchronized void resetState() {
    Native.resetState(handle.address());
  }

  /** A copy of a state. */
  public synchronized Tensor readState(String name) {
    return Tensor.copyOfLent(Native.lendState(handle.address(), ports.state(name)));
  }

  /** Copies the tensor into a state. */
  public synchronized void writeState(String name, Tensor tensor) {
    keptForCall = tensor;
    try {
      Native.writeState(handle.address(), ports.state(name), tensor.type.number, tensor.shape,
          tensor.byteStrides, tensor.memory);
    } finally {
      keptForCall = null;
    }
  }

  /** Says where each node runs, and why. It works even when some node has no runtime. */
  public synchronized Report describe() {
    return new Report(Native.describe(handle.address()));
  }

  /** Runs a node at a time, and times each. */
  public synchronized Report profile() {
    long address = beginRun();
    System.arraycopy(keptBound, 0, keptForResults, 0, keptBound.length);
    return new Report(Native.profile(address));
  }

  /**
   * From any thread, ends the run that is under way with the status CANCELLED. Later runs are not affected.
   */
  public void cancel() {
    synchronized (cancelWord) {
      cancelWord.putInt(0, 1);
    }
  }

  /** From any thread, cancels a run that is under way, waits for it to end, and frees the session. */
  @Override
  public void close() {
    synchronized (cancelWord) {
      isClosing = true;
      cancel();
    }
    synchronized (this) {
      handle.close();
      Arrays.fill(keptBound, null);
      Arrays.fill(keptForResults, null);
    }
  }

  private long beginRun() {
    synchronized (cancelWord) {
      if (isClosing)
        throw new IllegalStateException("the session is closed");
      cancelWord.putInt(0, 0);
    }
    return handle.address();
  }
}
