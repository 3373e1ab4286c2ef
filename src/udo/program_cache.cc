#include "udo/program_cache.h"

namespace staffa::udo {
namespace {

SnpeUdo_ErrorType_t get_program(void* cache, const char* name, cl_program* program) noexcept try {
  if (cache == nullptr || name == nullptr || program == nullptr) return SNPE_UDO_INVALID_ARGUMENT;
  *program = static_cast<ProgramCache*>(cache)->find(name);
  return *program != nullptr ? SNPE_UDO_NO_ERROR : SNPE_UDO_PROGRAM_CACHE_NOT_FOUND;
} catch (const std::exception&) {
  return SNPE_UDO_UNKNOWN_ERROR;
}

SnpeUdo_ErrorType_t store_program(void* cache, const char* name, cl_program program) noexcept try {
  if (cache == nullptr || name == nullptr || program == nullptr) return SNPE_UDO_INVALID_ARGUMENT;
  static_cast<ProgramCache*>(cache)->store(name, program);
  return SNPE_UDO_NO_ERROR;
} catch (const std::exception&) {
  return SNPE_UDO_UNKNOWN_ERROR;
}

}  // namespace

SnpeUdo_GpuInfrastructure_t* gpu_infrastructure() {
  static SnpeUdo_GpuInfrastructure_t infrastructure = {{0, 0, 0}, get_program, store_program};
  return &infrastructure;
}

}  // namespace staffa::udo
