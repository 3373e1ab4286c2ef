#include "methods.h"

namespace staffa::jni {
namespace {

bool register_methods(JNIEnv* env) {
  jclass native_class = env->FindClass("org/staffa/Native");
  if (native_class == nullptr) return false;
  for (const auto list : {frame_methods, memory_methods, model_methods, session_methods}) {
    for (Method& each : list()) {
      const JNINativeMethod entry{each.name.data(), each.signature.data(), each.function};
      if (env->RegisterNatives(native_class, &entry, 1) != JNI_OK) return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace staffa::jni

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  try {
    return staffa::jni::register_methods(env) ? JNI_VERSION_1_6 : JNI_ERR;
  } catch (const std::exception&) {
    return JNI_ERR;
  }
}
