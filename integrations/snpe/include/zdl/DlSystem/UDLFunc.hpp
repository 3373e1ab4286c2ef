// The factory of user-defined layers that an application gives to setUdlBundle.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_UDLFUNC_HPP
#define STAFFA_SNPE_UDLFUNC_HPP

#include "DlSystem/IUDL.hpp"
#include "DlSystem/UDLContext.hpp"

namespace zdl {
namespace DlSystem {

using UDLFactoryFunc = std::function<IUDL*(void* cookie, const UDLContext* context)>;

inline IUDL* DefaultUDLFunc(void*, const UDLContext*) { return nullptr; }

struct UDLBundle {
  void* cookie = nullptr;
  UDLFactoryFunc func = DefaultUDLFunc;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
