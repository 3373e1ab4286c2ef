// An answer that may be missing. It lives as long as the network that gave it.
#pragma once

#include <type_traits>

namespace zdl {
namespace DlSystem {

template <typename T>
class Optional {
 public:
  Optional() = default;
  explicit Optional(T* value) : value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  T& operator*() const { return *value_; }
  operator T&() const { return *value_; }
  // For a pointer, this reaches what it points to.
  typename std::remove_pointer<T>::type* operator->() const { return target(value_); }

 private:
  template <typename U>
  static U* target(U* value) {
    return value;
  }
  template <typename U>
  static U* target(U** value) {
    return *value;
  }

  T* value_ = nullptr;
};

}  // namespace DlSystem
}  // namespace zdl
