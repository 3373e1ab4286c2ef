package com.qualcomm.qti.snpe;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Set;

/** A network that is ready to run. Threads that share one take turns. */
public interface NeuralNetwork {
  enum Runtime { CPU, GPU, DSP, GPU_FLOAT16, AIP }

  enum PerformanceProfile {
    DEFAULT,
    BALANCED,
    HIGH_PERFORMANCE,
    POWER_SAVER,
    SYSTEM_SETTINGS,
    SUSTAINED_HIGH_PERFORMANCE,
    BURST,
    LOW_POWER_SAVER,
    HIGH_POWER_SAVER,
    LOW_BALANCED,
    EXTREME_POWER_SAVER
  }

  enum ExecutionPriorityHint { NORMAL, HIGH, LOW, NORMAL_HIGH }

  enum RuntimeCheckOption { NORMAL_CHECK, BASIC_CHECK, UNSIGNEDPD_CHECK }

  enum LogLevel { LOG_FATAL, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_VERBOSE }

  Set<String> getInputTensorsNames();

  Set<String> getOutputTensorsNames();

  Map<String, int[]> getInputTensorsShapes();

  /** A size that depends on the data is 0. */
  Map<String, int[]> getOutputTensorsShapes();

  /** The layers that the builder was given. If it had none, the names of the output tensors. */
  Set<String> getOutputLayers();

  TensorAttributes getTensorAttributes(String name);

  /** The first runtime in the builder's order that runs some layer. */
  Runtime getRuntime();

  String getModelVersion();

  /** A tensor of zeros. */
  FloatTensor createFloatTensor(int... shape);

  /**
   * A tensor on the first {@code size} bytes of a direct buffer, whatever its position. The strides count
   * bytes, and a value stands for (value - stepExactly0) * stepSize.
   */
  TF8UserBufferTensor createTF8UserBufferTensor(
      int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer);

  /** The same with 16 bits a value, in the machine's byte order. */
  TF16UserBufferTensor createTF16UserBufferTensor(
      int size, int[] strides, int stepExactly0, float stepSize, ByteBuffer buffer);

  /** Returns a new tensor for each output. */
  Map<String, FloatTensor> execute(Map<String, FloatTensor> inputs);

  /**
   * Fills the output buffers, and sets their steps. An output may be left without one. It returns true or
   * throws, so that a failure has a cause.
   */
  boolean execute(
      Map<String, ? extends UserBufferTensor> inputs, Map<String, ? extends UserBufferTensor> outputs);

  /** Frees the network. From another thread, it ends a run that is under way. */
  void release();
}
