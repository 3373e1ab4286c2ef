#include <algorithm>
#include <new>

#include "methods.h"

namespace staffa::jni {
namespace {

jlong allocate_shared(JNIEnv* /*env*/, jint size) {
  staffa_buffer* buffer = nullptr;
  check(staffa_buffer_allocate(size, &buffer));
  return to_handle(buffer);
}

jobject view_shared(JNIEnv* env, jlong buffer, jint size) {
  jobject view = env->NewDirectByteBuffer(staffa_buffer_get_data(from_handle<staffa_buffer>(buffer)), size);
  if (view == nullptr) throw std::bad_alloc();
  return view;
}

void release_shared(JNIEnv* /*env*/, jlong buffer) {
  staffa_buffer_release(from_handle<staffa_buffer>(buffer));
}

void copy_into(JNIEnv* env, jlong address, jobject buffer) {
  const std::span<std::byte> memory = memory_of(env, buffer);
  std::copy_n(from_handle<const std::byte>(address), memory.size(), memory.data());
}

}  // namespace

std::vector<Method> memory_methods() {
  return {method<allocate_shared>("allocateShared"), method<view_shared>("viewShared"),
          method<release_shared>("releaseShared"), method<copy_into>("copyInto")};
}

}  // namespace staffa::jni
