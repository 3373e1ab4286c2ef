package android.hardware.camera2;

public final class CameraCharacteristics {
  public static final class Key<T> {}

  public static final Key<Integer> SENSOR_ORIENTATION = new Key<>();

  public native <T> T get(Key<T> key);
}
