// The choices that a network is built with.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_DLENUMS_HPP
#define STAFFA_SNPE_DLENUMS_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

enum class Runtime_t {
  CPU_FLOAT32 = 0,
  GPU_FLOAT32_16_HYBRID = 1,
  DSP_FIXED8_TF = 2,
  GPU_FLOAT16 = 3,
  AIP_FIXED8_TF = 5,
  AIP_FIXED_TF = AIP_FIXED8_TF,
  CPU = CPU_FLOAT32,
  GPU = GPU_FLOAT32_16_HYBRID,
  DSP = DSP_FIXED8_TF,
  UNSET = -1
};

enum class RuntimeCheckOption_t {
  NORMAL_CHECK = 0,
  BASIC_CHECK = 1,
  UNSIGNEDPD_CHECK = 2,
  DEFAULT = NORMAL_CHECK
};

enum class PerformanceProfile_t {
  BALANCED = 0,
  HIGH_PERFORMANCE = 1,
  POWER_SAVER = 2,
  SYSTEM_SETTINGS = 3,
  SUSTAINED_HIGH_PERFORMANCE = 4,
  BURST = 5,
  LOW_POWER_SAVER = 6,
  HIGH_POWER_SAVER = 7,
  LOW_BALANCED = 8,
  EXTREME_POWER_SAVER = 9,
  DEFAULT = BALANCED
};

enum class ProfilingLevel_t { OFF = 0, BASIC = 1, DETAILED = 2, MODERATE = 3, LINTING = 4 };
enum class ExecutionPriorityHint_t { NORMAL = 0, HIGH = 1, LOW = 2, NORMAL_HIGH = 3 };
enum class ImageEncoding_t { UNKNOWN = 0, RGB = 1, ARGB32 = 2, RGBA = 3, GRAYSCALE = 4, NV21 = 5, BGR = 6 };

// <syslog.h> has a macro of this name.
#pragma push_macro("LOG_INFO")
#undef LOG_INFO
enum class LogLevel_t { LOG_FATAL = 0, LOG_ERROR = 1, LOG_WARN = 2, LOG_INFO = 3, LOG_VERBOSE = 4 };
#pragma pop_macro("LOG_INFO")

enum class IOBufferDataType_t {
  UNSPECIFIED = 0,
  FLOATING_POINT_32 = 1,
  FLOATING_POINT_16 = 2,
  FIXED_POINT_8 = 3,
  FIXED_POINT_16 = 4,
  INT_32 = 5,
  UINT_32 = 6,
  INT_8 = 7,
  UINT_8 = 8,
  INT_16 = 9,
  UINT_16 = 10,
  BOOL_8 = 11,
  INT_64 = 12,
  UINT_64 = 13
};

enum class CacheCompatibility_t {
  CACHE_COMPATIBILITY_PERMISSIVE = 0,
  CACHE_COMPATIBILITY_STRICT = 1,
  CACHE_COMPATIBILITY_ALWAYS_GENERATE_NEW_CACHE = 2
};

}  // namespace DlSystem
}  // namespace zdl

#endif
