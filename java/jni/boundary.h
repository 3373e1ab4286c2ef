// What crosses JNI. Text goes as arrays of UTF-8, because JNI's own strings are in a modified form of it.
// The Java classes check handles and the sizes of planes, and keep every buffer alive while it is in use.
#pragma once

#include <jni.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "staffa/staffa.hpp"

namespace staffa::jni {

template <typename Handle>
Handle* from_handle(jlong handle) {
  return reinterpret_cast<Handle*>(static_cast<intptr_t>(handle));
}
inline jlong to_handle(const void* handle) { return reinterpret_cast<intptr_t>(handle); }

std::string text_of(JNIEnv* env, jbyteArray bytes);
std::vector<int64_t> numbers_of(JNIEnv* env, jlongArray numbers);
// The whole of a direct ByteBuffer.
std::span<std::byte> memory_of(JNIEnv* env, jobject buffer);

jbyteArray java_bytes(JNIEnv* env, std::string_view bytes);

// A list that Java sent as one array, with a NUL after each text.
class Texts {
 public:
  Texts(JNIEnv* env, jbyteArray bytes);
  Texts(const Texts&) = delete;
  Texts& operator=(const Texts&) = delete;

  const char* const* data() const { return starts_.data(); }
  size_t size() const { return starts_.size(); }
  const char* at(size_t index) const { return starts_.at(index); }

 private:
  std::string bytes_;
  std::vector<const char*> starts_;
};

// Values in a row, for Message.java to read in the same order.
class Message {
 public:
  Message& number(int64_t value) { return append(&value, sizeof(value)); }
  Message& real(float value) { return append(&value, sizeof(value)); }
  Message& text(std::string_view value) {
    return number(static_cast<int64_t>(value.size())).append(value.data(), value.size());
  }
  Message& numbers(std::span<const int64_t> values) {
    return number(static_cast<int64_t>(values.size())).append(values.data(), values.size_bytes());
  }
  jbyteArray send(JNIEnv* env) const { return java_bytes(env, bytes_); }

 private:
  Message& append(const void* data, size_t size) {
    if (size > 0) bytes_.append(static_cast<const char*>(data), size);
    return *this;
  }

  std::string bytes_;
};

// Leaves the C++ exception that is being handled as a Java one, unless Java has one pending already.
void throw_in_java(JNIEnv* env, jclass native_class) noexcept;

}  // namespace staffa::jni
