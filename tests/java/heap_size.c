/* Gives checks.Leaks the bytes that malloc has handed out. It uses no JNI function, so it needs no jni.h. */
#include <malloc.h>
#include <stdint.h>

/* NOLINTNEXTLINE(readability-identifier-naming): the JVM looks for this name. */
int64_t Java_checks_Leaks_allocatedBytes(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (int64_t)(heap.uordblks + heap.hblkhd);
}
