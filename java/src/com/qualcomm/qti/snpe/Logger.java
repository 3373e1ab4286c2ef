package com.qualcomm.qti.snpe;

import android.app.Application;
import java.util.logging.Level;

/** Controls the notes that a network gives when it is built. On Android they go to logcat. */
public final class Logger {
  private final java.util.logging.Logger log = java.util.logging.Logger.getLogger(SNPE.LOG_TAG);

  Logger() {}

  public boolean initializeLogging(Application application, NeuralNetwork.LogLevel level) {
    return setLogLevel(level);
  }

  public boolean setLogLevel(NeuralNetwork.LogLevel level) {
    log.setLevel(level.compareTo(NeuralNetwork.LogLevel.LOG_WARN) >= 0 ? Level.WARNING : Level.OFF);
    return true;
  }

  public boolean terminateLogging() {
    log.setLevel(Level.OFF);
    return true;
  }

  void warn(String lines) {
    if (!lines.isEmpty())
      log.warning(lines);
  }
}
