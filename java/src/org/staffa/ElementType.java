package org.staffa;

/** The type of a tensor's elements. */
public enum ElementType {
  FLOAT32(1, 4),
  UINT8(2, 1),
  INT8(3, 1),
  UINT16(4, 2),
  INT16(5, 2),
  INT32(6, 4),
  INT64(7, 8),
  BOOL(9, 1),
  FLOAT16(10, 2),
  FLOAT64(11, 8),
  UINT32(12, 4),
  UINT64(13, 8);

  final int number;
  private final int byteSize;

  ElementType(int number, int byteSize) {
    this.number = number;
    this.byteSize = byteSize;
  }

  static ElementType numbered(long number) {
    for (ElementType type : values()) {
      if (type.number == number)
        return type;
    }
    throw new StaffaException(
        StaffaException.Status.UNSUPPORTED, "the Java API has no element type " + number);
  }

  public int getByteSize() {
    return byteSize;
  }
}
