package android.app;

import android.content.Context;

/** Stands in for Android's class, for compiling and testing. It is not in the jar. */
public class Application extends Context {}
