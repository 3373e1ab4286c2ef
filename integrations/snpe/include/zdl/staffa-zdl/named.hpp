// What SNPE's maps share: items by name, in the order in which they were added.
#pragma once

#include <algorithm>
#include <cstring>

#include "DlSystem/StringList.hpp"

namespace zdl {
namespace detail {

template <typename Item>
class Named {
 public:
  void add(const char* name, const Item& item) {
    const size_t index = place_of(name);
    if (index == size()) names_.append(name);
    items_.resize(size());
    items_[index] = item;
  }

  void remove(const char* name) {
    const size_t index = place_of(name);
    Named rest;
    for (size_t i = 0; i < size(); ++i) {
      if (i != index) rest.add(names_.at(i), items_[i]);
    }
    *this = rest;
  }

  size_t size() const { return names_.size(); }
  void clear() { *this = Named(); }

 protected:
  const DlSystem::StringList& names() const { return names_; }
  Item find(const char* name) const { return place_of(name) < size() ? items_[place_of(name)] : Item(); }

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
