// Tensors by name. It does not own them.
#pragma once

#include "DlSystem/ITensor.hpp"
#include "staffa-zdl/named.hpp"

namespace zdl {
namespace DlSystem {

class TensorMap : public detail::Named<ITensor*> {
 public:
  ITensor* getTensor(const char* name) const { return item(name); }
  StringList getTensorNames() const { return names(); }
};

}  // namespace DlSystem
}  // namespace zdl
