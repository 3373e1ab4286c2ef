package com.qualcomm.qti.snpe;

import org.staffa.StaffaException;

/** The exception that applications catch by name. */
public final class SnpeError {
  private SnpeError() {}

  /** A failure to build or run a network. Its cause is Staffa's own exception, which has a status. */
  public static final class NativeException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    NativeException(StaffaException cause) {
      super(cause.getMessage(), cause);
    }
  }
}
