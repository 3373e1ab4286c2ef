package org.staffa;

import java.nio.ByteBuffer;
import java.util.Objects;

/**
 * A picture in direct buffers, each read from its position to its limit. Nothing is copied until {@link
 * Session#setFrame}, and nothing is read after it. The last row of a plane needs no padding.
 */
public final class Frame {
  /** In the order of the C API's matrices. */
  public enum YuvMatrix { BT601, BT709 }

  private final PixelFormat format;
  private final int width;
  private final int height;
  private final ByteBuffer[] planes = new ByteBuffer[3];
  private final long[] rowStrides = new long[3];
  private int chromaStep = 1;
  private int rotation;
  private boolean isMirrored;
  private YuvMatrix yuvMatrix = YuvMatrix.BT601;
  private boolean hasLimitedRange;

  private Frame(PixelFormat format, int width, int height) {
    if (width < 1 || height < 1)
      throw StaffaException.invalid("a frame cannot be " + width + "x" + height);
    this.format = Objects.requireNonNull(format, "the format is null");
    this.width = width;
    this.height = height;
  }

  /** A frame whose rows, and then whose planes, follow each other with no gap. */
  public static Frame of(PixelFormat format, int width, int height, ByteBuffer pixels) {
    Frame frame = new Frame(format, width, height);
    ByteBuffer rest = Tensor.directPart(pixels, "the frame's buffer");
    long[] rowBytes = format.rowBytes(width);
    for (int plane = 0; plane < rowBytes.length; ++plane) {
      int used = frame.setPlane(plane, rest, rowBytes[plane], rowBytes[plane]);
      rest.position(rest.position() + used);
    }
    return frame;
  }

  /** A frame with a buffer for each plane, and the bytes from row to row in each. */
  public static Frame of(PixelFormat format, int width, int height, ByteBuffer[] planes, int[] rowStrides) {
    Frame frame = new Frame(format, width, height);
    long[] rowBytes = format.rowBytes(width);
    if (planes.length != rowBytes.length || rowStrides.length != rowBytes.length) {
      throw StaffaException.invalid(format + " needs " + rowBytes.length + " of both planes and strides, but "
          + planes.length + " and " + rowStrides.length + " were given");
    }
    for (int plane = 0; plane < rowBytes.length; ++plane) {
      frame.setPlane(plane, planes[plane], rowBytes[plane], rowStrides[plane]);
    }
    return frame;
  }

  /** A frame from the three planes of an Android image in YUV_420_888. U and V have the same strides. */
  public static Frame ofYuv420(int width, int height, ByteBuffer y, int yRowStride, ByteBuffer u,
      ByteBuffer v, int uvRowStride, int uvPixelStride) {
    Frame frame = new Frame(PixelFormat.I420, width, height);
    if (uvPixelStride < 1)
      throw StaffaException.invalid("a pixel stride cannot be " + uvPixelStride);
    long chromaRowBytes = (width - 1L) / 2 * uvPixelStride + 1;
    frame.setPlane(0, y, width, yRowStride);
    frame.setPlane(1, u, chromaRowBytes, uvRowStride);
    frame.setPlane(2, v, chromaRowBytes, uvRowStride);
    frame.chromaStep = uvPixelStride;
    return frame;
  }

  /** The clockwise turn that makes it upright: 0, 90, 180 or 270. */
  public Frame rotation(int degrees) {
    rotation = degrees;
    return this;
  }

  /** Whether to flip it left to right after the turn. */
  public Frame mirrored(boolean isMirrored) {
    this.isMirrored = isMirrored;
    return this;
  }

  /** The default, BT601, is that of Android's cameras. */
  public Frame yuvMatrix(YuvMatrix matrix) {
    yuvMatrix = Objects.requireNonNull(matrix, "the matrix is null");
    return this;
  }

  /** Whether black is 16 and white 235, as in most video. Android's cameras use the full range. */
  public Frame limitedRange(boolean hasLimitedRange) {
    this.hasLimitedRange = hasLimitedRange;
    return this;
  }

  Transform giveTo(long session, int input) {
    // Android throws on a read from an image that was closed, where native code would read freed memory.
    for (ByteBuffer plane : planes) {
      if (plane != null)
        plane.get(0);
    }
    return new Transform(
        new Message(Native.setFrame(session, input, format.number(), width, height, planes[0], planes[1],
            planes[2], rowStrides, chromaStep, rotation, isMirrored, yuvMatrix.ordinal(), hasLimitedRange)));
  }

  /** The C API takes no sizes of planes, so this is the only check of them. Returns the bytes it needs. */
  private int setPlane(int index, ByteBuffer buffer, long rowBytes, long stride) {
    String what = "plane " + index + " of the frame";
    ByteBuffer plane = Tensor.directPart(buffer, what);
    if (stride < rowBytes) {
      throw StaffaException.invalid(what + " has rows of " + rowBytes + " bytes, but a stride of " + stride);
    }
    long rows = index == 0 ? height : (height + 1L) / 2;
    // The first test keeps the product from overflowing.
    if (rowBytes > plane.capacity() || (rows - 1) * stride + rowBytes > plane.capacity()) {
      throw StaffaException.invalid(what + " has " + plane.capacity() + " bytes, too few for " + rows
          + " rows of " + rowBytes + " at a stride of " + stride);
    }
    planes[index] = plane;
    rowStrides[index] = stride;
    return (int) ((rows - 1) * stride + rowBytes);
  }
}
