package org.staffa;

/** What concerns the whole library. */
public final class Staffa {
  private Staffa() {}

  public static String getVersion() {
    return Utf8.decode(Native.version());
  }

  /** Opens a runtime, such as "dsp", and closes it. If it does not open, the exception says why. */
  public static void checkRuntime(String runtime) {
    Native.checkRuntime(Utf8.encode(runtime, "the runtime's name"));
  }

  /** Whether this machine has a runtime. A name that is no runtime's is still an error. */
  public static boolean isAvailable(String runtime) {
    try {
      checkRuntime(runtime);
      return true;
    } catch (StaffaException error) {
      if (error.getStatus() == StaffaException.Status.INVALID_ARGUMENT)
        throw error;
      return false;
    }
  }

  /** Loads a registration library of user-defined operators, which runs its code, and checks it. */
  public static void checkUdoLibrary(String path) {
    Native.checkUdoLibrary(Utf8.encode(path, "the library's path"));
  }
}
