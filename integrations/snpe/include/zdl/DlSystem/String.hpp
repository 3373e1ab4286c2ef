// A string, as some of SNPE's calls take and give it.
#pragma once

#include <ostream>
#include <string>
#include <utility>

namespace zdl {
namespace DlSystem {

class String {
 public:
  explicit String(std::string text) : text_(std::move(text)) {}
  const char* c_str() const { return text_.c_str(); }

 private:
  std::string text_;
};

inline std::ostream& operator<<(std::ostream& out, const String& text) { return out << text.c_str(); }

}  // namespace DlSystem
}  // namespace zdl
