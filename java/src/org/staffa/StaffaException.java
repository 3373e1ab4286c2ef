package org.staffa;

/** A failure that Staffa reports. Its message names the cause. */
public final class StaffaException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C API's statuses. */
  public enum Status {
    /** An input, a name or an option is wrong. */
    INVALID_ARGUMENT,
    /** The model is damaged, or its shapes do not fit together. */
    INVALID_MODEL,
    /** The request is valid, but beyond this release or the listed runtimes. */
    UNSUPPORTED,
    IO_ERROR,
    /** No listed runtime exists on this machine. */
    UNAVAILABLE,
    /** The session stays usable: its next run opens the DSP again. */
    DEVICE_ERROR,
    OUT_OF_MEMORY,
    CANCELLED,
    INTERNAL_ERROR,
    TIMED_OUT;

    static Status numbered(int number) {
      return number >= 1 && number <= values().length ? values()[number - 1] : INTERNAL_ERROR;
    }
  }

  private final Status status;

  StaffaException(Status status, String message) {
    super(message);
    this.status = status;
  }

  static StaffaException invalid(String message) {
    return new StaffaException(Status.INVALID_ARGUMENT, message);
  }

  public Status getStatus() {
    return status;
  }
}
