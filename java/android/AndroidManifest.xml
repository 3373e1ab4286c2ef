<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="org.staffa">
  <uses-sdk android:minSdkVersion="28" />
  <application>
    <!-- From Android 12, an app can open only those vendor libraries that it declares. -->
    <uses-native-library android:name="libcdsprpc.so" android:required="false" />
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-pixel.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-car.so" android:required="false" />
    <uses-native-library android:name="libvndksupport.so" android:required="false" />
  </application>
</manifest>
