// Tensors by name. It does not own them.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_TENSORMAP_HPP
#define STAFFA_SNPE_TENSORMAP_HPP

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

#endif
