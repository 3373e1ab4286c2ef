// The numbers are those of the SNPE interface that these headers follow. Build has Staffa's version.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_DLVERSION_HPP
#define STAFFA_SNPE_DLVERSION_HPP

#include "DlSystem/String.hpp"

namespace zdl {
namespace DlSystem {

struct Version_t {
  // A number that the text lacks is -1.
  static Version_t fromString(const std::string& text) {
    Version_t version = {-1, -1, -1, ""};
    std::istringstream parts(text);
    for (int32_t* number : {&version.Major, &version.Minor, &version.Teeny}) {
      if (!(parts >> *number)) *number = -1;
      parts.ignore();
    }
    std::getline(parts, version.Build);
    return version;
  }

  std::string toString() const {
    return std::to_string(Major) + "." + std::to_string(Minor) + "." + std::to_string(Teeny) + "." + Build;
  }
  String asString() const { return String(toString()); }

  int32_t Major;
  int32_t Minor;
  int32_t Teeny;
  std::string Build;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
