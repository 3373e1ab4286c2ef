package android.content;

/** Stands in for Android's class, for compiling and testing. It is not in the jar. */
public abstract class Context {}
