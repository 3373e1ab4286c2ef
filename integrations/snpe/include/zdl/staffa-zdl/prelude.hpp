// What every C++ header starts with.
#pragma once

#include "DlSystem/ZdlExportDefine.hpp"
#include "staffa-zdl/standard.hpp"

namespace zdl {
namespace DiagLog {}
namespace DlContainer {}
namespace DlSystem {}
namespace SNPE {}

namespace detail {

// C++11 lacks std::make_unique.
template <typename T, typename... Arguments>
std::unique_ptr<T> make(Arguments&&... arguments) {
  return std::unique_ptr<T>(new T(std::forward<Arguments>(arguments)...));  // NOLINT(modernize-make-unique)
}

}  // namespace detail
}  // namespace zdl

// SNPE 2.x adds its C interface, and names without zdl::. An application that has such names of its own, as
// 1.x allowed, defines STAFFA_ZDL_ONLY.
#ifndef STAFFA_ZDL_ONLY
#include "staffa-zdl/interface.h"

// As aliases, they stay unambiguous after `using namespace zdl`, and a class may still be declared ahead.
// NOLINTBEGIN(misc-unused-alias-decls)
namespace DiagLog = zdl::DiagLog;
namespace DlContainer = zdl::DlContainer;
namespace DlSystem = zdl::DlSystem;
namespace SNPE = zdl::SNPE;  // If your own name clashes with this, compile with -DSTAFFA_ZDL_ONLY.
// NOLINTEND(misc-unused-alias-decls)
#endif
