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
    set(text.str());
  }
  ~ScopedVariable() { set(before_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  void set(const std::optional<std::string>& value) const {
#ifdef _WIN32
    _putenv_s(name_, value.value_or("").c_str());
#else
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
#endif
  }

  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace staffa::testing
