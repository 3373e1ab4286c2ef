#include "boundary.h"

#include <cstring>
#include <limits>
#include <new>

namespace staffa::jni {
namespace {

void call_fail(JNIEnv* env, jclass native_class, staffa_status status, const char* message) noexcept {
  const auto size = static_cast<jsize>(std::strlen(message));
  // Where either of these two fails, it leaves an error of its own.
  jmethodID fail = env->GetStaticMethodID(native_class, "fail", "(I[B)V");
  jbyteArray bytes = fail != nullptr ? env->NewByteArray(size) : nullptr;
  if (bytes == nullptr) return;
  env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(message));
  env->CallStaticVoidMethod(native_class, fail, static_cast<jint>(status), bytes);
}

}  // namespace

std::string text_of(JNIEnv* env, jbyteArray bytes) {
  const jsize size = env->GetArrayLength(bytes);
  std::string text(size, '\0');
  env->GetByteArrayRegion(bytes, 0, size, reinterpret_cast<jbyte*>(text.data()));
  return text;
}

std::vector<int64_t> numbers_of(JNIEnv* env, jlongArray numbers) {
  const jsize size = env->GetArrayLength(numbers);
  std::vector<jlong> copy(size);
  if (size > 0) env->GetLongArrayRegion(numbers, 0, size, copy.data());
  return {copy.begin(), copy.end()};
}

std::span<std::byte> memory_of(JNIEnv* env, jobject buffer) {
  auto* data = static_cast<std::byte*>(env->GetDirectBufferAddress(buffer));
  const jlong size = env->GetDirectBufferCapacity(buffer);
  if (size < 0 || (data == nullptr && size > 0))
    throw Exception(STAFFA_INVALID_ARGUMENT, "the Java runtime gives no address for this buffer");
  return {data, static_cast<size_t>(size)};
}

jbyteArray java_bytes(JNIEnv* env, std::string_view bytes) {
  if (bytes.size() > static_cast<size_t>(std::numeric_limits<jsize>::max())) throw std::bad_alloc();
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->NewByteArray(size);
  if (array == nullptr) throw std::bad_alloc();
  env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

Texts::Texts(JNIEnv* env, jbyteArray bytes) : bytes_(text_of(env, bytes)) {
  for (size_t start = 0; start < bytes_.size(); start += std::strlen(starts_.back()) + 1)
    starts_.push_back(&bytes_[start]);
}

void throw_in_java(JNIEnv* env, jclass native_class) noexcept {
  if (env->ExceptionCheck() == JNI_TRUE) return;
  try {
    throw;
  } catch (const Exception& error) {
    call_fail(env, native_class, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    call_fail(env, native_class, STAFFA_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    call_fail(env, native_class, STAFFA_INTERNAL_ERROR, error.what());
  } catch (...) {
    call_fail(env, native_class, STAFFA_INTERNAL_ERROR, "an unknown exception");
  }
}

}  // namespace staffa::jni
