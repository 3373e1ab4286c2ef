#pragma once

#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>

namespace staffa::testing {

// An environment variable that is set for as long as this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const auto& value) : name_(name) {
    if (const char* held = std::getenv(name)) before_ = held;
    std::ostringstream text;
    text << value;
    setenv(name, text.str().c_str(), 1);
  }
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace staffa::testing
