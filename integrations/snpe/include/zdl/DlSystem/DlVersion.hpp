// The numbers are those of the SNPE interface that these headers follow. Build has Staffa's version.
#pragma once

#include <cstdint>

#include "DlSystem/String.hpp"

namespace zdl {
namespace DlSystem {

struct Version_t {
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
