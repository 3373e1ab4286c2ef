// A node's settings as files hold them, by name. `vocabulary.h` turns them into an operator's parameters.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace staffa {

using Attribute = std::variant<int64_t, float, std::string, Ints, Floats, Tensor>;

class Attributes {
 public:
  using Map = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> entries) : entries_(entries) {}

  const Map& entries() const { return entries_; }
  bool has(std::string_view name) const { return entries_.contains(name); }
  void set(const std::string& name, Attribute value) { entries_.insert_or_assign(name, std::move(value)); }

  // Fails when the attribute is missing or is no T.
  template <typename T>
  const T& get(std::string_view name) const {
    const auto entry = entries_.find(name);
    if (entry == entries_.end()) fail(Status::kInvalidModel, "the attribute ", quote(name), " is missing");
    const T* value = std::get_if<T>(&entry->second);
    if (value == nullptr) fail(Status::kInvalidModel, "the attribute ", quote(name), " has the wrong type");
    return *value;
  }

  template <typename T>
  T get(std::string_view name, const std::type_identity_t<T>& fallback) const {
    return has(name) ? get<T>(name) : fallback;
  }

  bool flag(std::string_view name) const { return get<int64_t>(name, 0) != 0; }

 private:
  Map entries_;
};

}  // namespace staffa
