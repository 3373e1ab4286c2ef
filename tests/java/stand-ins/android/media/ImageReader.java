package android.media;

import android.os.Handler;
import android.view.Surface;

public class ImageReader {
  public interface OnImageAvailableListener {
    void onImageAvailable(ImageReader reader);
  }

  public static native ImageReader newInstance(int width, int height, int format, int maxImages);
  public native void setOnImageAvailableListener(OnImageAvailableListener listener, Handler handler);
  public native Surface getSurface();
  public native Image acquireLatestImage();
  public native void close();
}
