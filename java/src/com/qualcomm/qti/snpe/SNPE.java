package com.qualcomm.qti.snpe;

import android.app.Application;
import android.content.Context;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.staffa.Staffa;
import org.staffa.StaffaException;

/** The entry to SNPE's Java interface, as Staffa supplies it. Nothing here uses the Application. */
public final class SNPE {
  public static final String LOG_TAG = "staffa";
  public static final Logger logger = new Logger();

  private SNPE() {}

  /** The SNPE version that the C++ headers report, and then Staffa's. */
  public static String getRuntimeVersion(Application application) {
    return "1.68.0.staffa-" + Staffa.getVersion();
  }

  /**
   * Gives every later network a registration library of user-defined operators. It returns true or throws.
   */
  public static boolean addOpPackage(Application application, String path) {
    try {
      Staffa.checkUdoLibrary(path);
    } catch (StaffaException error) {
      throw new SnpeError.NativeException(error);
    }
    NetworkRecipe.opPackages.add(path);
    return true;
  }

  /** Chooses how a network runs. One builder may build several. */
  public static final class NeuralNetworkBuilder {
    private final NetworkRecipe recipe = new NetworkRecipe();

    public NeuralNetworkBuilder(Application application) {}

    /** A file in any format that Staffa reads. It is read by {@link #build}. */
    public NeuralNetworkBuilder setModel(File file) throws IOException {
      // Applications expect to hear of a missing file here.
      new FileInputStream(file).close();
      recipe.modelFile = file;
      recipe.modelBytes = null;
      return this;
    }

    /** Reads {@code size} bytes now, and leaves the stream open. */
    public NeuralNetworkBuilder setModel(InputStream stream, int size) throws IOException {
      if (stream == null)
        throw new IOException("the model's stream is null");
      if (size <= 0)
        throw new IOException("a model cannot have " + size + " bytes");
      byte[] bytes = new byte[size];
      try {
        new DataInputStream(stream).readFully(bytes);
      } catch (EOFException error) {
        throw new IOException("the model's stream has fewer than " + size + " bytes", error);
      }
      recipe.modelFile = null;
      recipe.modelBytes = bytes;
      return this;
    }

    /** Each layer goes to the first of these that takes it. The default is the CPU alone. */
    public NeuralNetworkBuilder setRuntimeOrder(NeuralNetwork.Runtime... order) {
      if (order.length == 0)
        throw new IllegalArgumentException("the order of runtimes is empty");
      recipe.order = copyOf(order, "a runtime");
      return this;
    }

    /** Puts the CPU at the end of the order. It is off by default. */
    public NeuralNetworkBuilder setCpuFallbackEnabled(boolean isEnabled) {
      recipe.fallsBackToCpu = isEnabled;
      return this;
    }

    /** Runs a quantised model on the CPU in fixed point, with the DSP's results, instead of in float32. */
    public NeuralNetworkBuilder setCpuFixedPointMode(boolean isEnabled) {
      recipe.cpuIsFixedPoint = isEnabled;
      return this;
    }

    public NeuralNetworkBuilder setOutputLayers(String... layers) {
      recipe.outputLayers = copyOf(layers, "an output layer");
      return this;
    }

    public NeuralNetworkBuilder setOutputTensors(String... tensors) {
      recipe.outputTensors = copyOf(tensors, "an output tensor");
      return this;
    }

    public NeuralNetworkBuilder setInputDimensions(Map<String, int[]> shapes) {
      recipe.inputShapes = new LinkedHashMap<>();
      shapes.forEach((name, shape) -> recipe.inputShapes.put(name, Shapes.widened(shape)));
      return this;
    }

    public NeuralNetworkBuilder setPerformanceProfile(NeuralNetwork.PerformanceProfile profile) {
      boolean isDefault = profile == NeuralNetwork.PerformanceProfile.DEFAULT;
      recipe.options.performanceProfile(isDefault ? "balanced" : profile.name().toLowerCase(Locale.ROOT));
      return this;
    }

    public NeuralNetworkBuilder setExecutionPriorityHint(NeuralNetwork.ExecutionPriorityHint hint) {
      recipe.options.priority(hint.name().toLowerCase(Locale.ROOT));
      return this;
    }

    /** Where the GPU's compiled kernels are kept. */
    public NeuralNetworkBuilder setStorageDirectory(String path) {
      recipe.options.cacheFolder(new File(path));
      return this;
    }

    /** No effect: every network takes both tensors and user buffers. */
    public NeuralNetworkBuilder setUseUserSuppliedBuffers(boolean isEnabled) {
      return this;
    }

    /** No effect: choose the outputs that you want to see. */
    public NeuralNetworkBuilder setDebugEnabled(boolean isEnabled) {
      return this;
    }

    /** No effect: Staffa always asks for an unsigned process on the DSP. */
    public NeuralNetworkBuilder setUnsignedPD(boolean isEnabled) {
      return this;
    }

    /** No effect: the check always opens the runtime. */
    public NeuralNetworkBuilder setRuntimeCheckOption(NeuralNetwork.RuntimeCheckOption option) {
      return this;
    }

    /** No effect: Staffa has no init cache. */
    public NeuralNetworkBuilder setInitCacheEnabled(boolean isEnabled, String tag, Context context) {
      return this;
    }

    /** It opens the runtime. If that fails, the log says why. */
    public boolean isRuntimeSupported(NeuralNetwork.Runtime runtime) {
      try {
        Staffa.checkRuntime(recipe.nameOf(runtime));
        return true;
      } catch (StaffaException error) {
        logger.warn(error.getMessage());
        return false;
      }
    }

    /** Opens the model and compiles it. A failure is an IllegalStateException. */
    public NeuralNetwork build() {
      try {
        return recipe.build();
      } catch (StaffaException error) {
        throw new SnpeError.NativeException(error);
      }
    }

    private static <T> List<T> copyOf(T[] items, String what) {
      List<T> copy = new ArrayList<>(Arrays.asList(items));
      if (copy.contains(null))
        throw new IllegalArgumentException(what + " is null");
      return copy;
    }
  }
}
