// The libraries of user-defined operators that a connection has opened.
#pragma once

#include "skel/user_description.h"

namespace staffa::dsp {

struct UserLibrary : OnHeap {
  uint32_t number = 0;
  void* handle = nullptr;
  uint32_t opens = 1;
  uint32_t operations = 0;
  bool is_initialized = false;
  SnpeUdo_DspGlobalInfrastructure_t infrastructure{};
  udo_func_package_t functions{};  // `validate_op` may be null.
  UserLibrary* next = nullptr;
};

inline Reply failure(UserFault::Step step, uint32_t code = 0, uint32_t position = 0) {
  return {.status = Status::kUserFault, .user_fault = {step, static_cast<uint16_t>(position), code}};
}

class UserLibraries {
 public:
  UserLibraries() = default;
  ~UserLibraries() {
    while (first_ != nullptr) remove(first_);
  }
  UserLibraries(const UserLibraries&) = delete;
  UserLibraries& operator=(const UserLibraries&) = delete;

  // A file is initialised once, however often it is opened.
  Reply open(const char* name, uint32_t api_minor, LibraryLog& log);
  void drop_if_unused(UserLibrary& library);
  // Null when there is none of that number.
  UserLibrary* find(uint32_t number) const;

  // Has the library judge a node's parameters, and writes a UserWish for each tensor, at any alignment.
  Reply query(const UserDescription& description, uint8_t* wishes) const;

 private:
  void remove(UserLibrary* library);

  UserLibrary* first_ = nullptr;
  uint32_t last_number_ = 0;
};

}  // namespace staffa::dsp
