// Shapes by input name.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_TENSORSHAPEMAP_HPP
#define STAFFA_SNPE_TENSORSHAPEMAP_HPP

#include "DlSystem/TensorShape.hpp"
#include "staffa-zdl/named.hpp"

namespace zdl {
namespace DlSystem {

class TensorShapeMap : public detail::Named<TensorShape> {
 public:
  TensorShape getTensorShape(const char* name) const { return item(name); }
  StringList getTensorShapeNames() const { return names(); }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
