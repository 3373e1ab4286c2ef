// The log that snpe-net-run writes and snpe-diagview reads. Applications write the same one.
#pragma once

#include "staffa-zdl/diagnostics.hpp"
#include "staffa/staffa.hpp"

namespace staffa::snpe {

using zdl::detail::Diagnostics;
using zdl::detail::Duration;
using zdl::detail::time_of;

}  // namespace staffa::snpe
