// The native methods of org.staffa.Native. Each file of them gives a list, which JNI_OnLoad registers.
#pragma once

#include "boundary.h"

namespace staffa::jni {

struct Method {
  std::string name;
  std::string signature;
  void* function;
};

std::vector<Method> frame_methods();
std::vector<Method> memory_methods();
std::vector<Method> model_methods();
std::vector<Method> session_methods();

template <typename T>
inline constexpr const char* kJavaType = nullptr;
template <>
inline constexpr const char* kJavaType<void> = "V";
template <>
inline constexpr const char* kJavaType<jboolean> = "Z";
template <>
inline constexpr const char* kJavaType<jint> = "I";
template <>
inline constexpr const char* kJavaType<jlong> = "J";
template <>
inline constexpr const char* kJavaType<jbyteArray> = "[B";
template <>
inline constexpr const char* kJavaType<jlongArray> = "[J";
template <>
inline constexpr const char* kJavaType<jfloatArray> = "[F";
template <>
inline constexpr const char* kJavaType<jobject> = "Ljava/nio/ByteBuffer;";

template <auto kFunction>
struct Guarded;

// The signature follows from the C++ types, so a mismatch with Java fails when the library is loaded.
template <typename Result, typename... Arguments, Result (*kFunction)(JNIEnv*, Arguments...)>
struct Guarded<kFunction> {
  static_assert(((kJavaType<Result> != nullptr) && ... && (kJavaType<Arguments> != nullptr)));

  static std::string signature() {
    return (std::string("(") + ... + kJavaType<Arguments>)+")" + kJavaType<Result>;
  }

  static Result JNICALL call(JNIEnv* env, jclass native_class, Arguments... arguments) noexcept {
    try {
      return kFunction(env, arguments...);
    } catch (...) {
      throw_in_java(env, native_class);
      return Result();
    }
  }
};

template <auto kFunction>
Method method(const char* name) {
  return {name, Guarded<kFunction>::signature(), reinterpret_cast<void*>(&Guarded<kFunction>::call)};
}

}  // namespace staffa::jni
