package com.qualcomm.qti.snpe;

/** Values with a shape, whose last dimension is the fastest. */
public abstract class Tensor {
  private final int[] shape;
  private final int size;

  Tensor(int[] shape) {
    this.shape = shape.clone();
    size = Shapes.elementCount(this.shape);
  }

  public int[] getShape() {
    return shape.clone();
  }

  /** The number of elements. */
  public int getSize() {
    return size;
  }

  public abstract void release();

  /** The index of the element at these coordinates. Those left out at the end are 0. */
  int indexOf(int[] position) {
    return Shapes.indexOf(position, shape);
  }
}
