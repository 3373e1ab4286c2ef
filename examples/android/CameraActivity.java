package org.staffa.camera;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.graphics.ImageFormat;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.media.Image;
import android.media.ImageReader;
import android.os.Bundle;
import android.os.Handler;
import android.os.HandlerThread;
import android.widget.TextView;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.stream.Collectors;
import org.staffa.StaffaException;

/** Shows the name of what the first camera sees. The camera and the model live on one worker thread. */
public final class CameraActivity extends Activity {
  private final HandlerThread thread = new HandlerThread("classifier");
  private Handler worker;
  private TextView text;
  private Classifier classifier;
  private ImageReader reader;
  private CameraDevice camera;

  private interface Step {
    void run() throws CameraAccessException, IOException;
  }

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    text = new TextView(this);
    setContentView(text);
    thread.start();
    worker = new Handler(thread.getLooper());
    if (!mayUseCamera())
      requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
  }

  @Override
  protected void onResume() {
    super.onResume();
    if (mayUseCamera()) {
      worker.post(() -> attempt(this::start));
    } else {
      show("This app needs the camera.");
    }
  }

  @Override
  protected void onPause() {
    worker.post(this::stop);
    super.onPause();
  }

  @Override
  protected void onDestroy() {
    thread.quitSafely();
    super.onDestroy();
  }

  private boolean mayUseCamera() {
    return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
  }

  private void start() throws CameraAccessException, IOException {
    try (InputStream model = getAssets().open("model.stf");
        BufferedReader labels = new BufferedReader(
            new InputStreamReader(getAssets().open("labels.txt"), StandardCharsets.UTF_8))) {
      classifier = new Classifier(model, labels.lines().collect(Collectors.toList()), "dsp,cpu");
    }
    CameraManager cameras = getSystemService(CameraManager.class);
    String id = cameras.getCameraIdList()[0];
    // The manifest holds the screen upright, so the sensor's turn is the only one.
    int rotation = cameras.getCameraCharacteristics(id).get(CameraCharacteristics.SENSOR_ORIENTATION);
    ImageReader frames = ImageReader.newInstance(640, 480, ImageFormat.YUV_420_888, 2);
    reader = frames;
    frames.setOnImageAvailableListener(source -> attempt(() -> classifyLatest(source, rotation)), worker);
    cameras.openCamera(id, new CameraDevice.StateCallback() {
      @Override
      public void onOpened(CameraDevice opened) {
        if (reader != frames) {
          // The app was paused meanwhile.
          opened.close();
          return;
        }
        camera = opened;
        attempt(CameraActivity.this::capture);
      }

      @Override
      public void onDisconnected(CameraDevice lost) {
        lost.close();
      }

      @Override
      public void onError(CameraDevice failed, int error) {
        failed.close();
        show("The camera failed with error " + error + ".");
      }
    }, worker);
  }

  private void capture() throws CameraAccessException {
    CameraDevice device = camera;
    CaptureRequest.Builder request = device.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
    request.addTarget(reader.getSurface());
    device.createCaptureSession(
        Collections.singletonList(reader.getSurface()), new CameraCaptureSession.StateCallback() {
          @Override
          public void onConfigured(CameraCaptureSession capture) {
            if (camera == device)
              attempt(() -> capture.setRepeatingRequest(request.build(), null, worker));
          }

          @Override
          public void onConfigureFailed(CameraCaptureSession capture) {
            show("The camera gives no frames of this size.");
          }
        }, worker);
  }

  private void classifyLatest(ImageReader source, int rotation) {
    if (source != reader)
      return;
    try (Image image = source.acquireLatestImage()) {
      if (image != null)
        show(classifier.classify(image, rotation) + "\n" + classifier.getSession().getNotes());
    }
  }

  private void stop() {
    if (camera != null)
      camera.close();
    if (reader != null)
      reader.close();
    if (classifier != null)
      classifier.close();
    camera = null;
    reader = null;
    classifier = null;
  }

  private void attempt(Step step) {
    try {
      step.run();
    } catch (CameraAccessException | IOException | IllegalStateException | StaffaException error) {
      show(error.toString());
    }
  }

  private void show(String message) {
    runOnUiThread(() -> text.setText(message));
  }
}
