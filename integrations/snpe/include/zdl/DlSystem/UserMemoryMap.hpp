// The addresses of shared memory, by tensor name. Staffa reads and writes them as it does any other memory.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_USERMEMORYMAP_HPP
#define STAFFA_SNPE_USERMEMORYMAP_HPP

#include "staffa-zdl/named.hpp"

namespace zdl {
namespace DlSystem {

class UserMemoryMap : public detail::Named<std::vector<void*>> {
 public:
  // A name may have several. Of the size, descriptor and offset that may follow the address, none is needed.
  template <typename... Place>
  ErrorCode add(const char* name, void* address, Place...) {
    std::vector<void*> addresses = item(name);
    addresses.push_back(address);
    return Named::add(name, addresses);
  }

  StringList getUserBufferNames() const { return names(); }
  size_t getUserMemoryAddressCount(const char* name) const { return item(name).size(); }
  void* getUserMemoryAddressAtIndex(const char* name, uint32_t index) const {
    return index < getUserMemoryAddressCount(name) ? item(name)[index] : nullptr;
  }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
