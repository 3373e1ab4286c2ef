// What SNPE's maps share: items by name, in the order in which they were added.
#pragma once

#include "DlSystem/DlError.hpp"
#include "DlSystem/StringList.hpp"

namespace zdl {
namespace detail {

template <typename Item>
class Named {
 public:
  Code add(const char* name, const Item& added) {
    const size_t index = place_of(name);
    if (index == size()) names_.append(name);
    items_.resize(size());
    items_[index] = added;
    return Code::NONE;
  }

  Code remove(const char* name) {
    const size_t index = place_of(name);
    Named rest;
    for (size_t i = 0; i < size(); ++i) {
      if (i != index) rest.add(names_.at(i), items_[i]);
    }
    *this = rest;
    return Code::NONE;
  }

  size_t size() const { return names_.size(); }
  Code clear() {
    *this = Named();
    return Code::NONE;
  }
  const DlSystem::StringList& names() const { return names_; }
  bool has(const char* name) const { return place_of(name) < size(); }
  Item item(const char* name) const { return has(name) ? items_[place_of(name)] : Item(); }

 private:
  size_t place_of(const char* name) const {
    const auto is_it = [=](const char* own) { return std::strcmp(own, name != nullptr ? name : "") == 0; };
    return static_cast<size_t>(std::find_if(names_.begin(), names_.end(), is_it) - names_.begin());
  }

  DlSystem::StringList names_;
  std::vector<Item> items_;
};

}  // namespace detail
}  // namespace zdl
