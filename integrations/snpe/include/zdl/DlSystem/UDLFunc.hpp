// The factory of user-defined layers that an application gives to setUdlBundle.
#pragma once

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
