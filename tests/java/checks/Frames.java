package checks;

import static checks.Check.*;

import android.media.Image;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.staffa.*;
import org.staffa.camera.Classifier;

/** pixels.onnx returns its input, which is an NHWC picture with odd sides. */
public final class Frames {
  private static final int WIDTH = 7;
  private static final int HEIGHT = 5;
  private static final int PIXELS = WIDTH * HEIGHT;
  private static final int CHROMA = 4 * 3;

  private Frames() {}

  private static Session open(Preparation preparation) {
    try (Model model = Model.open(new File("pixels.onnx"))) {
      equal(model.getInputs().get(0).takesFrames(), false);
      model.setPreparation("x", preparation);
      equal(model.getInputs().get(0).takesFrames(), true);
      return new Session(model);
    }
  }

  private static float[] pixels(Session session, Frame frame) {
    session.setFrame("x", frame);
    session.run();
    return session.getOutput("y").toFloatArray();
  }

  private static byte[] noise(int size) {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    return bytes;
  }

  private static Frame frameOf(Image image) {
    Image.Plane[] planes = image.getPlanes();
    return Frame.ofYuv420(image.getWidth(), image.getHeight(), planes[0].getBuffer(),
        planes[0].getRowStride(), planes[1].getBuffer(), planes[2].getBuffer(), planes[1].getRowStride(),
        planes[1].getPixelStride());
  }

  public static void readsEveryLayoutOfACamerasImage() {
    byte[] i420 = noise(PIXELS + 2 * CHROMA);
    float[] due = new float[3 * PIXELS];
    for (int i = 0; i < PIXELS; ++i) {
      int sample = PIXELS + i / WIDTH / 2 * 4 + i % WIDTH / 2;
      float u = (i420[sample] & 0xFF) - 128;
      float v = (i420[sample + CHROMA] & 0xFF) - 128;
      float[] colour = {1.402f * v, -0.344136f * u - 0.714136f * v, 1.772f * u};
      for (int c = 0; c < 3; ++c) due[3 * i + c] = Math.max(0, Math.min(255, (i420[i] & 0xFF) + colour[c]));
    }
    try (Session session = open(new Preparation())) {
      float[] packed = pixels(session, Frame.of(PixelFormat.I420, WIDTH, HEIGHT, direct(i420)));
      // Pixels are rounded to whole numbers, from factors of 16 bits.
      near(packed, due, 0.51f);
      for (CameraImage.Chroma chroma : CameraImage.Chroma.values()) {
        equal(pixels(session, frameOf(new CameraImage(WIDTH, HEIGHT, i420, chroma))), packed);
      }
      Frame video = Frame.of(PixelFormat.I420, WIDTH, HEIGHT, direct(i420)).yuvMatrix(Frame.YuvMatrix.BT709);
      that(!Arrays.equals(pixels(session, video), packed), "the matrix matters");
    }
  }

  public static void tellsTheFormatsApart() {
    // One pixel, stretched over the input. In YUV it is pure red.
    Object[][] cases = {{PixelFormat.RGB, new byte[] {-2, 0, 0}}, {PixelFormat.BGR, new byte[] {0, 0, -2}},
        {PixelFormat.RGBA, new byte[] {-2, 0, 0, 9}}, {PixelFormat.BGRA, new byte[] {0, 0, -2, 9}},
        {PixelFormat.NV12, new byte[] {76, 85, -1}}, {PixelFormat.NV21, new byte[] {76, -1, 85}},
        {PixelFormat.I420, new byte[] {76, 85, -1}}, {PixelFormat.YUYV, new byte[] {76, 85, 76, -1}}};
    try (Session session = open(new Preparation())) {
      for (Object[] each : cases) {
        PixelFormat format = (PixelFormat) each[0];
        byte[] bytes = (byte[]) each[1];
        equal(Arrays.copyOf(pixels(session, Frame.of(format, 1, 1, direct(bytes))), 3),
            new float[] {254, 0, 0});
        refused("too few", () -> Frame.of(format, 1, 1, direct(bytes.length - 1)));
      }
      equal(pixels(session, Frame.of(PixelFormat.GREY, 1, 1, direct(new byte[] {-21})).limitedRange(true))[0],
          255f);
    }
  }

  public static void turnsNormalisesAndMapsBack() {
    byte[] rgb = noise(3 * PIXELS);
    try (Session session =
             open(new Preparation().mean(1, 2, 3).deviation(2).bgr(true).layout(Preparation.Layout.NHWC))) {
      // A turn and a flip together transpose it.
      Frame frame = Frame.of(PixelFormat.RGB, HEIGHT, WIDTH, direct(rgb)).rotation(90).mirrored(true);
      float[] given = pixels(session, frame);
      for (int i = 0; i < given.length; ++i) {
        int stored = i / 3 % WIDTH * HEIGHT + i / 3 / WIDTH;
        equal(given[i], ((rgb[3 * stored + 2 - i % 3] & 0xFF) - (i % 3 + 1)) / 2f);
      }
      equal(session.setFrame("x", frame).mapPoint(6, 1), new float[] {1, 6});
      equal(session.setFrame("x", frame.mirrored(false)).mapBox(0, 1, 2, 4), new float[] {1, 5, 4, 7});
    }
    try (Session session = open(new Preparation().fit(Preparation.Fit.LETTERBOX).letterboxFill(114))) {
      float[] given = pixels(session, Frame.of(PixelFormat.GREY, 1, 1, direct(1)));
      equal(new float[] {given[0], given[3]}, new float[] {114, 0});
    }
  }

  public static void refusesPlanesThatAreTooShort() {
    Frame.ofYuv420(4, 4, direct(28), 8, direct(11), direct(11), 8, 2);
    refused("plane 0 of the frame has 27 bytes",
        () -> Frame.ofYuv420(4, 4, direct(27), 8, direct(11), direct(11), 8, 2));
    refused("plane 1", () -> Frame.ofYuv420(4, 4, direct(28), 8, direct(10), direct(11), 8, 2));
    refused("plane 2", () -> Frame.ofYuv420(4, 4, direct(28), 8, direct(11), direct(10), 8, 2));
    refused("a stride of -8", () -> Frame.ofYuv420(4, 4, direct(28), -8, direct(11), direct(11), 8, 2));
    refused("pixel stride", () -> Frame.ofYuv420(4, 4, direct(28), 8, direct(11), direct(11), 8, 0));
    refused("too few", () -> Frame.of(PixelFormat.RGBA, Integer.MAX_VALUE, Integer.MAX_VALUE, direct(64)));
    refused("too few",
        () -> Frame.of(PixelFormat.GREY, 1, 5, new ByteBuffer[] {direct(64)}, new int[] {1 << 30}));
    refused(
        "NV12 needs 2", () -> Frame.of(PixelFormat.NV12, 2, 2, new ByteBuffer[] {direct(6)}, new int[] {2}));
    refused("0x4", () -> Frame.of(PixelFormat.GREY, 0, 4, direct(4)));
    refused("Java heap", () -> Frame.of(PixelFormat.GREY, 2, 2, ByteBuffer.allocate(4)));
    refused("1 or 3 values", () -> new Preparation().mean(1, 2));
    refused("cannot be 0", () -> new Preparation().deviation(0));
    Frame grey = Frame.of(PixelFormat.GREY, 2, 2, direct(4));
    try (Session session = open(new Preparation()); Session unprepared = session("pixels.onnx", "cpu")) {
      refused("no image preparation", () -> unprepared.setFrame("x", grey));
      refused("not 45", () -> session.setFrame("x", grey.rotation(45)));
    }
  }

  public static void theExampleNamesTheBestClass() throws Exception {
    List<String> labels = Arrays.asList("a", "b", "c", "d");
    try (InputStream file = new FileInputStream("prepared.stf");
        Classifier classifier = new Classifier(file, labels, runtime);
        Session reference = session("prepared.stf", "reference")) {
      for (int rotation = 0; rotation < 360; rotation += 90) {
        Image image = new CameraImage(WIDTH, HEIGHT, noise(100 + rotation), CameraImage.Chroma.V_FIRST);
        reference.setFrame("x", frameOf(image).rotation(rotation));
        reference.run();
        float[] due = reference.getOutput("scores").toFloatArray();
        equal(classifier.classify(image, rotation), labels.get(argmax(due)));
        equal(classifier.getSession().getOutput("scores").toFloatArray(), due);
      }
      usedTheRuntime(classifier.getSession());
    }
  }
}
