package org.staffa;

import java.util.Arrays;

/** An input, an output or a state of a model. */
public final class Port {
  private final String name;
  private final ElementType type;
  private final boolean hasRank;
  private final long[] shape;
  private final Encoding encoding;
  private final Encoding statedEncoding;
  private final boolean takesFrames;

  Port(Message message) {
    name = message.text();
    type = ElementType.numbered(message.number());
    hasRank = message.flag();
    shape = message.numbers();
    encoding = Encoding.readIfAny(message);
    statedEncoding = Encoding.readIfAny(message);
    takesFrames = message.flag();
  }

  public String getName() {
    return name;
  }

  public ElementType getType() {
    return type;
  }

  /** A size of -1 is taken from the data. Null if even the rank is not known. */
  public long[] getShape() {
    return hasRank ? shape.clone() : null;
  }

  public boolean hasFixedShape() {
    return hasRank && Arrays.stream(shape).allMatch(size -> size >= 0);
  }

  /** Null unless the tensor is quantised. */
  public Encoding getEncoding() {
    return encoding;
  }

  /** For a port of integers, the reals that the model says they stand for. Otherwise null. */
  public Encoding getStatedEncoding() {
    return statedEncoding;
  }

  /** Whether it has an image preparation. */
  public boolean takesFrames() {
    return takesFrames;
  }

  @Override
  public String toString() {
    return name + ": " + type + (hasRank ? " " + Arrays.toString(shape) : "");
  }
}
