// The types of the buffers that an application means to pass, by tensor name.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IOBUFFERDATATYPEMAP_HPP
#define STAFFA_SNPE_IOBUFFERDATATYPEMAP_HPP

#include "DlSystem/DlEnums.hpp"
#include "staffa-zdl/named.hpp"

namespace zdl {
namespace DlSystem {

class IOBufferDataTypeMap : public detail::Named<IOBufferDataType_t> {
 public:
  IOBufferDataType_t getBufferDataType(const char* name) const { return item(name); }
  // Without a name, of the first.
  IOBufferDataType_t getBufferDataType() const { return item(names().at(0)); }
  bool find(const char* name) const { return has(name); }
  bool empty() const { return size() == 0; }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
