// The choices that a network is built with.
#pragma once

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

enum class ProfilingLevel_t { OFF = 0, BASIC = 1, DETAILED = 2, MODERATE = 3 };
enum class ExecutionPriorityHint_t { NORMAL = 0, HIGH = 1, LOW = 2, NORMAL_HIGH = 3 };

}  // namespace DlSystem
}  // namespace zdl
