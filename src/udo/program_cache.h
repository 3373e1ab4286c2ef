// What a GPU library's `programCache` points to, and the two functions through which it gets there.
#pragma once

#include <string>

#include "staffa/SnpeUdo/UdoImplGpu.h"

namespace staffa::udo {

class ProgramCache {
 public:
  virtual ~ProgramCache() = default;

  // A new reference, or null.
  virtual cl_program find(const std::string& name) = 0;
  virtual void store(const std::string& name, cl_program program) = 0;
};

SnpeUdo_GpuInfrastructure_t* gpu_infrastructure();

}  // namespace staffa::udo
