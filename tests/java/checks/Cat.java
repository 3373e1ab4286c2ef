package checks;

import static checks.Check.*;

import android.app.Application;
import com.qualcomm.qti.snpe.FloatTensor;
import com.qualcomm.qti.snpe.NeuralNetwork;
import com.qualcomm.qti.snpe.SNPE;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.List;
import org.staffa.Frame;
import org.staffa.PixelFormat;
import org.staffa.Session;
import org.staffa.camera.Classifier;

/** ResNet-18 and a photo of a cat, 450x300, which comes as RGB and as I420. */
public final class Cat {
  private static final int WIDTH = 450;
  private static final int HEIGHT = 300;

  private Cat() {}

  private static List<String> labels() throws Exception {
    return Files.readAllLines(Paths.get("labels.txt"));
  }

  private static void isACat(String viewer, String label) {
    System.out.println(viewer + " on " + runtime + " sees: " + label);
    that(label.matches(".*\\bcat\\b.*"), label + " is a cat");
  }

  public static void theJavaApiSeesIt() throws Exception {
    try (Session session = session("resnet18.stf")) {
      session.setFrame("image", Frame.of(PixelFormat.RGB, WIDTH, HEIGHT, direct(bytes("cat.rgb"))));
      session.run();
      float[] logits = session.getOutput("logits").toFloatArray();
      equal(logits, floats("logits.raw"));
      isACat("The Java API", labels().get(argmax(logits)));
      usedTheRuntime(session);
    }
  }

  public static void theCameraExampleSeesIt() throws Exception {
    try (InputStream file = new FileInputStream("resnet18.stf");
        Classifier classifier = new Classifier(file, labels(), runtime)) {
      isACat("The camera example",
          classifier.classify(
              new CameraImage(WIDTH, HEIGHT, bytes("cat.i420"), CameraImage.Chroma.V_FIRST), 0));
      usedTheRuntime(classifier.getSession());
    }
  }

  public static void anApplicationInSnpesStyleSeesIt() throws Exception {
    NeuralNetwork network = new SNPE.NeuralNetworkBuilder(new Application())
                                .setRuntimeOrder(Snpe.target())
                                .setCpuFallbackEnabled(false)
                                .setModel(new File("resnet18.dlc"))
                                .build();
    FloatTensor image = network.createFloatTensor(network.getInputTensorsShapes().get("image"));
    equal(image.getShape(), new int[] {1, 224, 224, 3});
    byte[] rgb = bytes("cat.rgb");
    float[] mean = {123.675f, 116.28f, 103.53f};
    float[] deviation = {58.395f, 57.12f, 57.375f};
    float[] pixel = new float[3];
    for (int y = 0; y < 224; ++y) {
      for (int x = 0; x < 224; ++x) {
        int nearest = y * HEIGHT / 224 * WIDTH + (WIDTH - HEIGHT) / 2 + x * HEIGHT / 224;
        for (int c = 0; c < 3; ++c) pixel[c] = ((rgb[3 * nearest + c] & 0xFF) - mean[c]) / deviation[c];
        image.write(pixel, 0, 3, 0, y, x);
      }
    }
    float[] logits = Snpe.read(network.execute(Collections.singletonMap("image", image)).get("logits"));
    isACat("An application in SNPE's style", labels().get(argmax(logits)));
    Snpe.ranOnTheTarget(network);
    network.release();
  }
}
