package com.qualcomm.qti.snpe;

/** An unsigned encoding in SNPE's terms: real = (value - zero) * size. */
final class Steps {
  final int bits;
  final int zero;
  final float size;

  Steps(int bits, int zero, float size) {
    this.bits = bits;
    this.zero = zero;
    this.size = size;
  }

  /** SNPE's rule for values that have no encoding: their range, at least 0.01 wide, and with zero in it. */
  static Steps covering(float[] reals, int bits) {
    float least = reals.length > 0 ? reals[0] : 0;
    float most = least;
    for (float real : reals) {
      least = Math.min(least, real);
      most = Math.max(most, real);
    }
    float low = Math.min(0, least);
    float high = Math.max(0, Math.max(most, least + 0.01f));
    float size = (high - low) / highest(bits);
    return new Steps(bits, Math.round(-low / size), size);
  }

  static int highest(int bits) {
    return (1 << bits) - 1;
  }

  /** The same range in another number of steps. */
  Steps withBits(int wanted) {
    float ratio = (float) highest(wanted) / highest(bits);
    return new Steps(wanted, Math.round(zero * ratio), size / ratio);
  }

  boolean isSameAs(Steps other) {
    return bits == other.bits && zero == other.zero && size == other.size;
  }

  float real(int value) {
    return (value - zero) * size;
  }

  /** It rounds ties to even and saturates, and takes NaN for zero, as the library does. */
  int quantized(float real) {
    if (Float.isNaN(real))
      return zero;
    return (int) Math.max(0, Math.min(highest(bits), Math.rint(real / size) + zero));
  }
}
