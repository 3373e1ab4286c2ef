// User buffers by name. It does not own them.
#pragma once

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
