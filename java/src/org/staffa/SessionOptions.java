package org.staffa;

import java.io.File;

/** How a session runs its model. Wrong names are refused when the session is made. */
public final class SessionOptions {
  byte[] runtimes;
  int threads;
  byte[] outputs = {};
  byte[] performanceProfile;
  byte[] priority;
  int timeoutMillis;
  byte[] cacheFolder = {};
  byte[] bufferType;
  boolean checksInputs = true;

  public SessionOptions() {
    runtimes("cpu").performanceProfile("balanced").priority("normal").bufferType("FLOAT");
  }

  /** An order of preference, such as "dsp,cpu". A node that none of them takes is an error. */
  public SessionOptions runtimes(String names) {
    runtimes = Utf8.encode(names, "the list of runtimes");
    return this;
  }

  /** Threads on the CPU. The default, 0, is one for each big core. */
  public SessionOptions threads(int count) {
    threads = count;
    return this;
  }

  /** Any tensors of the model, in place of its outputs. */
  public SessionOptions outputs(String... tensors) {
    outputs = Utf8.encodeAll(tensors, "an output's name");
    return this;
  }

  /** The clocks of the DSP or an Adreno, by one of SNPE's names, such as "burst". */
  public SessionOptions performanceProfile(String name) {
    performanceProfile = Utf8.encode(name, "the performance profile");
    return this;
  }

  /** Who goes first on the DSP or an Adreno: "low", "normal", "normal_high" or "high". */
  public SessionOptions priority(String name) {
    priority = Utf8.encode(name, "the priority");
    return this;
  }

  /** A limit on each run. The default, 0, is none. */
  public SessionOptions timeoutMillis(int milliseconds) {
    if (milliseconds < 0)
      throw StaffaException.invalid("a time-out cannot be " + milliseconds + " ms");
    timeoutMillis = milliseconds;
    return this;
  }

  /** Where the GPU's compiled kernels are kept. */
  public SessionOptions cacheFolder(File folder) {
    cacheFolder = Utf8.encode(folder.getPath(), "the cache folder");
    return this;
  }

  /** The form of the model's float32 inputs and outputs: "FLOAT", "TF8", "TF16" or "UINT8". */
  public SessionOptions bufferType(String name) {
    bufferType = Utf8.encode(name, "the buffer type");
    return this;
  }

  /** By default a quantised model refuses NaN, and an input far outside its range. False clips them. */
  public SessionOptions checkInputs(boolean checksInputs) {
    this.checksInputs = checksInputs;
    return this;
  }
}
