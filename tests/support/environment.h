#pragma once

#include <cstdlib>
#include <string>

#include "base/text.h"

namespace staffa::testing {

// An environment variable that is set for as long as this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const auto& value) : name_(name) {
    setenv(name, concat(value).c_str(), 1);
  }
  ~ScopedVariable() { unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
};

}  // namespace staffa::testing
