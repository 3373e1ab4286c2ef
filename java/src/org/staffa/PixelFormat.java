package org.staffa;

/** How a frame's bytes hold its pixels. In the order of the C API's formats. */
public enum PixelFormat {
  RGB,
  BGR,
  /** Alpha is ignored. Android's ARGB_8888 bitmaps have their bytes in this order. */
  RGBA,
  GREY,
  NV12,
  NV21,
  BGRA,
  /** Y, U and V. For YV12, swap the last two planes. */
  I420,
  YUYV;

  int number() {
    return ordinal() + 1;
  }

  /** The bytes in a row of each plane. */
  long[] rowBytes(long width) {
    long pairs = (width + 1) / 2;
    switch (this) {
      case RGB:
      case BGR:
        return new long[] {3 * width};
      case RGBA:
      case BGRA:
        return new long[] {4 * width};
      case NV12:
      case NV21:
        return new long[] {width, 2 * pairs};
      case I420:
        return new long[] {width, pairs, pairs};
      case YUYV:
        return new long[] {4 * pairs};
      default:
        return new long[] {width};
    }
  }
}
