// Holds the parameter struct of a node's operator. Copies share it, and a change makes a new one.
#pragma once

#include <memory>
#include <type_traits>

#include "base/error.h"

namespace staffa {

class Parameters {
 public:
  Parameters() = default;
  template <typename T>
    requires std::is_aggregate_v<T>
  Parameters(T value) : held_(std::make_shared<Box<T>>(std::move(value))) {}

  // Null unless the struct is a T, or derives from one.
  template <typename T>
  const T* find() const {
    return dynamic_cast<const T*>(held_.get());
  }

  // A node that was given no parameters has the defaults.
  template <typename T>
  const T& as() const {
    static const T kDefaults{};
    const T* value = held_ != nullptr ? find<T>() : &kDefaults;
    if (value == nullptr) fail(Status::kInternal, "it has the parameters of another operator");
    return *value;
  }

  // Valid until these parameters are next copied or changed.
  template <typename T>
  T& edit() {
    held_ = held_ != nullptr ? held_->clone() : std::make_shared<Box<T>>(T{});
    return const_cast<T&>(as<T>());
  }

 private:
  struct Held {
    virtual ~Held() = default;
    virtual std::shared_ptr<Held> clone() const = 0;
  };

  template <typename T>
  struct Box final : Held, T {
    explicit Box(T value) : T(std::move(value)) {}
    std::shared_ptr<Held> clone() const override { return std::make_shared<Box>(*this); }
  };

  std::shared_ptr<Held> held_;
};

}  // namespace staffa
