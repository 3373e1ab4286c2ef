// SNPE 1.x has a string class of its own where 2.x has std::string. This serves as both.
#pragma once

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

class String : public std::string {
 public:
  String() = default;
  explicit String(std::string text) : std::string(std::move(text)) {}
};

}  // namespace DlSystem
}  // namespace zdl
