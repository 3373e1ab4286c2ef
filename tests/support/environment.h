#pragma once

#include <cstdlib>
#include <string>

namespace staffa::testing {

// An environment variable that is set for as long as this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, int value) : name_(name) {
    setenv(name, std::to_string(value).c_str(), 1);
  }
  ~ScopedVariable() { unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
};

}  // namespace staffa::testing
