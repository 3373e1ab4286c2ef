package checks;

import android.media.Image;
import java.nio.ByteBuffer;

/** An image as Android's cameras lay it out: padded rows, and each plane ending at its last sample. */
final class CameraImage extends Image {
  enum Chroma { PLANAR, U_FIRST, V_FIRST, SPACED_APART }

  private final int width;
  private final int height;
  private final Plane[] planes;

  CameraImage(int width, int height, byte[] i420, Chroma chroma) {
    this.width = width;
    this.height = height;
    int columns = (width + 1) / 2;
    int rows = (height + 1) / 2;
    int step = chroma == Chroma.PLANAR ? 1 : 2;
    int stride = columns * step + 6;
    boolean isShared = chroma == Chroma.U_FIRST || chroma == Chroma.V_FIRST;
    ByteBuffer u = Check.direct(rows * stride);
    ByteBuffer v = isShared ? u.duplicate() : Check.direct(rows * stride);
    if (isShared)
      (chroma == Chroma.U_FIRST ? v : u).position(1);
    ByteBuffer samples = ByteBuffer.wrap(i420);
    planes = new Plane[] {fill(Check.direct(height * (width + 9)), samples, width, height, width + 9, 1),
        fill(u.slice(), samples, columns, rows, stride, step),
        fill(v.slice(), samples, columns, rows, stride, step)};
  }

  private static Plane fill(
      ByteBuffer memory, ByteBuffer samples, int columns, int rows, int stride, int step) {
    for (int i = 0; i < rows * columns; ++i)
      memory.put(i / columns * stride + i % columns * step, samples.get());
    memory.limit((rows - 1) * stride + (columns - 1) * step + 1);
    ByteBuffer exact = memory.slice();
    return new Plane() {
      @Override
      public ByteBuffer getBuffer() {
        return exact;
      }

      @Override
      public int getRowStride() {
        return stride;
      }

      @Override
      public int getPixelStride() {
        return step;
      }
    };
  }

  @Override
  public int getWidth() {
    return width;
  }

  @Override
  public int getHeight() {
    return height;
  }

  @Override
  public Plane[] getPlanes() {
    return planes;
  }

  @Override
  public void close() {}
}
