// A list of names. It copies them, and each stays where it is for as long as a copy of the list lives.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_STRINGLIST_HPP
#define STAFFA_SNPE_STRINGLIST_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

class StringList {
 public:
  StringList() = default;
  explicit StringList(size_t room) { pointers_.reserve(room); }

  void append(const char* name) {
    names_.push_back(std::make_shared<const std::string>(name != nullptr ? name : ""));
    pointers_.push_back(names_.back()->c_str());
  }

  size_t size() const { return pointers_.size(); }
  const char* at(size_t index) const { return index < size() ? pointers_[index] : ""; }
  const char** begin() const { return const_cast<const char**>(pointers_.data()); }
  const char** end() const { return begin() + size(); }

 private:
  std::vector<std::shared_ptr<const std::string>> names_;
  std::vector<const char*> pointers_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
