// Moves the fields of a struct to or from attributes, so that one list of names serves both ways.
#pragma once

#include <algorithm>
#include <set>

#include "formats/attributes.h"

namespace staffa {

enum class Presence : uint8_t { kOptional, kRequired };

class Fields {
 public:
  static Fields reading(const Attributes& source) { return {&source, nullptr}; }
  // An optional field is not written where it has the value in `defaults`.
  static Fields writing(const Attributes& defaults) { return {nullptr, &defaults}; }

  bool reads() const { return source_ != nullptr; }
  bool finds(std::string_view name) const { return reads() && source_->has(name); }

  template <typename T>
  void operator()(const std::string& name, T& field, Presence presence = Presence::kOptional) {
    known_.insert(name);
    const bool is_required = presence == Presence::kRequired;
    if (reads()) {
      if (is_required || finds(name)) field = source_->get<T>(name);
    } else if (is_required || !is_default(name, field)) {
      written_.set(name, field);
    }
  }

  template <typename T>
  void operator()(const std::string& name, std::optional<T>& field) {
    known_.insert(name);
    if (finds(name)) field = source_->get<T>(name);
    if (!reads() && field) written_.set(name, *field);
  }

  void operator()(const std::string& name, bool& field) {
    int64_t number = field ? 1 : 0;
    (*this)(name, number);
    field = number != 0;
  }

  // A value is written as the first of its words.
  template <typename T>
  void choice(const std::string& name, T& field,
              std::initializer_list<std::pair<std::string_view, std::type_identity_t<T>>> words,
              Presence presence = Presence::kOptional) {
    using Word = std::pair<std::string_view, T>;
    std::string word(std::ranges::find(words, field, &Word::second)->first);
    (*this)(name, word, presence);
    const auto found = std::ranges::find(words, word, &Word::first);
    require(found != words.end(), quote(name), " is ", quote(word));
    field = found->second;
  }

  // Files hold some attributes that mean nothing: left from a source model, or from what the node was before.
  void ignore(std::initializer_list<std::string> names) { known_.insert(names); }

  // Of what was read.
  template <typename... Pieces>
  void check(bool holds, const Pieces&... complaint) const {
    require(holds || !reads(), complaint...);
  }

  // The name of an attribute that no field has; null when there is none.
  const std::string* find_unknown() const {
    for (const auto& [name, value] : source_->entries()) {
      if (!known_.contains(name)) return &name;
    }
    return nullptr;
  }
  const Attributes& written() const { return written_; }

 private:
  Fields(const Attributes* source, const Attributes* defaults) : source_(source), defaults_(defaults) {}

  template <typename T>
  bool is_default(std::string_view name, const T& field) const {
    return defaults_->has(name) && defaults_->get<T>(name) == field;
  }

  const Attributes* source_;
  const Attributes* defaults_;
  Attributes written_;
  std::set<std::string> known_;
};

}  // namespace staffa
