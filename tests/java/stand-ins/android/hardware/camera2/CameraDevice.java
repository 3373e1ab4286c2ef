package android.hardware.camera2;

import android.os.Handler;
import android.view.Surface;
import java.util.List;

public abstract class CameraDevice {
  public abstract static class StateCallback {
    public abstract void onOpened(CameraDevice camera);
    public abstract void onDisconnected(CameraDevice camera);
    public abstract void onError(CameraDevice camera, int error);
  }

  public static final int TEMPLATE_PREVIEW = 1;

  public abstract CaptureRequest.Builder createCaptureRequest(int template) throws CameraAccessException;
  public abstract void createCaptureSession(List<Surface> outputs,
      CameraCaptureSession.StateCallback callback, Handler handler) throws CameraAccessException;
  public abstract void close();
}
