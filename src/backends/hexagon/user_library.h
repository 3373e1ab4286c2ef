// A package's DSP library, held open by the skel.
#pragma once

#include "backends/hexagon/connection.h"

namespace staffa::hexagon {

class UserLibrary {
 public:
  // The connection outlives it.
  UserLibrary(Connection& connection, const udo::Package& package);
  ~UserLibrary();
  UserLibrary(const UserLibrary&) = delete;
  UserLibrary& operator=(const UserLibrary&) = delete;

  uint32_t number() const { return number_; }
  // Fails when the library does not take the call's parameters, or its number of tensors.
  std::vector<udo::Wish> wishes_of(const udo::Call& call);

 private:
  Connection& connection_;
  std::string name_;
  uint32_t number_ = 0;
};

// Fails with a sentence for a reply of kUserFault that came from making or running `call`.
[[noreturn]] void fail_for(const dsp::UserFault& fault, const udo::Call& call);

}  // namespace staffa::hexagon
