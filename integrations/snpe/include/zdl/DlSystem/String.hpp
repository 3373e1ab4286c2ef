// SNPE 1.x has a string class of its own where 2.x has std::string. This serves as both.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_STRING_HPP
#define STAFFA_SNPE_STRING_HPP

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

#endif
