package org.staffa.camera;

import android.media.Image;
import java.io.IOException;
import java.io.InputStream;
import java.nio.FloatBuffer;
import java.util.List;
import org.staffa.ElementType;
import org.staffa.Frame;
import org.staffa.Model;
import org.staffa.Port;
import org.staffa.Session;
import org.staffa.Tensor;

/** Names what a camera image shows. The model must have an image preparation. */
public final class Classifier implements AutoCloseable {
  private final Session session;
  private final FloatBuffer scores;
  private final List<String> labels;

  public Classifier(InputStream modelFile, List<String> labels, String runtimes) throws IOException {
    try (Model model = Model.open(modelFile)) {
      Port output = model.getOutputs().get(0);
      Tensor result = Tensor.allocate(ElementType.FLOAT32, output.getShape());
      scores = result.getBuffer().asFloatBuffer();
      if (labels.size() != scores.capacity()) {
        throw new IOException(
            "the model has " + scores.capacity() + " classes, but there are " + labels.size() + " labels");
      }
      this.labels = labels;
      session = new Session(model, runtimes);
      session.bindOutput(output.getName(), result);
    }
  }

  /** Takes an image in YUV_420_888, and the clockwise turn that makes it upright. */
  public String classify(Image image, int rotation) {
    Image.Plane[] planes = image.getPlanes();
    Frame frame = Frame.ofYuv420(image.getWidth(), image.getHeight(), planes[0].getBuffer(),
        planes[0].getRowStride(), planes[1].getBuffer(), planes[2].getBuffer(), planes[1].getRowStride(),
        planes[1].getPixelStride());
    session.setFrame(session.getInputs().get(0).getName(), frame.rotation(rotation));
    session.run();

    int best = 0;
    for (int i = 1; i < scores.capacity(); ++i) {
      if (scores.get(i) > scores.get(best))
        best = i;
    }
    return labels.get(best);
  }

  public Session getSession() {
    return session;
  }

  @Override
  public void close() {
    session.close();
  }
}
