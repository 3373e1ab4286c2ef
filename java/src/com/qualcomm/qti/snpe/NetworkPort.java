package com.qualcomm.qti.snpe;

import java.util.Arrays;
import org.staffa.ElementType;
import org.staffa.Encoding;
import org.staffa.Port;
import org.staffa.Session;
import org.staffa.Tensor;

/**
 * One input or output of a network, and how tensors and user buffers are bound to it. A user buffer is used
 * in place when it holds the port's own quantised values. Anything else goes through floats.
 */
final class NetworkPort implements TensorAttributes {
  final String name;
  private final Session session;
  private final Port port;
  private final boolean hasFixedShape;
  private final int[] shape;
  // Null unless the port is quantised, or holds plain bytes.
  private final Steps ownSteps;
  private final boolean hasUnsignedValues;
  // Null unless the port holds integers that stand for reals.
  private final Steps statedSteps;
  private Tensor staging;
  private boolean isInPlace;

  NetworkPort(Session session, Port port) {
    name = port.getName();
    this.session = session;
    this.port = port;
    hasFixedShape = port.hasFixedShape();
    shape = Shapes.narrowed(port.getShape());
    statedSteps = stepsOf(port.getStatedEncoding());
    Encoding encoding = port.getEncoding() != null ? port.getEncoding() : port.getStatedEncoding();
    boolean holdsPlainBytes = encoding == null && port.getType() == ElementType.UINT8;
    ownSteps = holdsPlainBytes ? new Steps(8, 0, 1) : stepsOf(encoding);
    hasUnsignedValues = holdsPlainBytes || (ownSteps != null && !encoding.isSigned());
  }

  @Override
  public int[] getDims() {
    return shape.clone();
  }

  @Override
  public int[] getAlignments() {
    int[] ones = new int[shape.length];
    Arrays.fill(ones, 1);
    return ones;
  }

  @Override
  public int getElementSize() {
    return ownSteps != null ? ownSteps.bits / 8 : port.getType().getByteSize();
  }

  @Override
  public UserBufferTensor.Encoding getEncoding() {
    if (port.getType() == ElementType.UINT8 && statedSteps == null)
      return UserBufferTensor.Encoding.UNSIGNED8BIT;
    if (ownSteps != null)
      return ownSteps.bits == 8 ? UserBufferTensor.Encoding.TF8 : UserBufferTensor.Encoding.TF16;
    return port.getType() == ElementType.FLOAT32 ? UserBufferTensor.Encoding.FLOAT
                                                 : UserBufferTensor.Encoding.UNKNOWN;
  }

  /** As in SNPE, only the number of elements has to agree. */
  void bindInput(float[] reals) {
    int count = Shapes.elementCount(shape);
    if (reals.length != count)
      throw new IllegalArgumentException("it has " + count + " elements, not " + reals.length);
    Reals.write(reals, staging(), statedSteps);
    session.bindInput(name, staging);
  }

  void bindInput(UserBufferTensor buffer) {
    if (holdsOwnValues(buffer)) {
      session.bindInput(name, buffer.asTensor(shape));
    } else {
      bindInput(buffer.readReals(shape));
    }
  }

  /** The buffer may be null. */
  void bindOutput(UserBufferTensor buffer) {
    if (buffer != null && ownSteps != null)
      buffer.setSteps(ownSteps.withBits(buffer.steps().bits));
    isInPlace = buffer != null && hasFixedShape && holdsOwnValues(buffer);
    if (hasFixedShape)
      session.bindOutput(name, isInPlace ? buffer.asTensor(shape) : staging());
  }

  /** The two forms of this follow a run. */
  FloatTensor collect() {
    Tensor result = hasFixedShape ? staging : session.getOutput(name);
    FloatTensor reals = new FloatTensor(Shapes.narrowed(result.getShape()));
    Reals.read(result, statedSteps, reals.values());
    return reals;
  }

  void collect(UserBufferTensor buffer) {
    if (isInPlace)
      return;
    FloatTensor reals = collect();
    if (ownSteps == null) {
      Steps steps = Steps.covering(reals.values(), buffer.steps().bits);
      if (!Float.isFinite(steps.size)) {
        throw new IllegalArgumentException("it holds NaN or an infinity, which no steps can cover");
      }
      buffer.setSteps(steps);
    }
    buffer.writeReals(reals.values(), reals.getShape());
  }

  private boolean holdsOwnValues(UserBufferTensor buffer) {
    return hasUnsignedValues && ownSteps.isSameAs(buffer.steps());
  }

  private Tensor staging() {
    if (staging == null)
      staging = Tensor.allocate(port.getType(), port.getShape());
    return staging;
  }

  /** Null for an encoding that steps cannot express. */
  private static Steps stepsOf(Encoding encoding) {
    if (encoding == null || encoding.getScales().length != 1)
      return null;
    int bits = encoding.getBits();
    if (bits != 8 && bits != 16)
      return null;
    int zero = encoding.getZeroPoints()[0] + (encoding.isSigned() ? 1 << (bits - 1) : 0);
    return new Steps(bits, zero, encoding.getScales()[0]);
  }
}
