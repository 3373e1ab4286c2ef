package android.app;

import android.content.Context;
import android.content.res.AssetManager;
import android.os.Bundle;
import android.view.View;

public class Activity extends Context {
  protected native void onCreate(Bundle saved);
  protected native void onResume();
  protected native void onPause();
  protected native void onDestroy();
  public native void setContentView(View view);
  public native void runOnUiThread(Runnable action);
  public native void requestPermissions(String[] permissions, int requestCode);
  public native int checkSelfPermission(String permission);
  public native AssetManager getAssets();
  public native <T> T getSystemService(Class<T> type);
}
