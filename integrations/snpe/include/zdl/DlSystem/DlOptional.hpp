// An answer that may be missing. One that a network gave lives as long as that network.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_DLOPTIONAL_HPP
#define STAFFA_SNPE_DLOPTIONAL_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

template <typename T>
class Optional {
  template <typename Truth>
  using OnlyBool = typename std::enable_if<std::is_same<Truth, bool>::value>::type;

 public:
  Optional() = default;
  Optional(const T& value) : own_(1, value) {}
  static Optional lent(T* value) {
    Optional made;
    made.lent_ = value;
    return made;
  }

  // As templates, these serve for bool alone, and not for a size or a pointer.
  template <typename Truth, typename = OnlyBool<Truth>>
  operator Truth() const {
    return !!*this;
  }
  template <typename Truth, typename = OnlyBool<Truth>>
  bool operator==(Truth is_present) const {
    return (!*this) != is_present;
  }
  template <typename Truth, typename = OnlyBool<Truth>>
  bool operator!=(Truth is_present) const {
    return (!*this) == is_present;
  }
  bool operator!() const { return lent_ == nullptr && own_.empty(); }

  // Without an answer, these give an empty value or null.
  T& operator*() const {
    static thread_local T none;
    return lent_ != nullptr ? *lent_ : (own_.empty() ? none = T() : own_[0]);
  }
  operator T&() const { return **this; }
  // For a pointer, this reaches what it points to.
  typename std::remove_pointer<T>::type* operator->() const { return target(&**this); }

 private:
  template <typename U>
  static U* target(U* value) {
    return value;
  }
  template <typename U>
  static U* target(U** value) {
    return *value;
  }

  T* lent_ = nullptr;
  mutable std::vector<T> own_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
