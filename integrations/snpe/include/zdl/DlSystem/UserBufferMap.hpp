// User buffers by name. It does not own them.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_USERBUFFERMAP_HPP
#define STAFFA_SNPE_USERBUFFERMAP_HPP

#include "DlSystem/IUserBuffer.hpp"
#include "staffa-zdl/named.hpp"

namespace zdl {
namespace DlSystem {

class UserBufferMap : public detail::Named<IUserBuffer*> {
 public:
  IUserBuffer* getUserBuffer(const char* name) const { return item(name); }
  StringList getUserBufferNames() const { return names(); }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
