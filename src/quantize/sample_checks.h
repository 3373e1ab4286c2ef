// Finds calibration samples that cannot be what the model will meet.
#pragma once

#include "formats/model_file.h"
#include "ops/operator.h"
#include "quantize/statistics.h"

namespace staffa {

class SampleChecks {
 public:
  explicit SampleChecks(const ModelFile& file) : file_(file) {}

  // `tensors` are in order. Fails on NaN or infinity.
  void check(const std::string& sample, const Values& tensors, const std::vector<Range>& ranges);
  std::vector<std::string> warnings() const;

 private:
  void warn(std::string warning);

  const ModelFile& file_;
  std::vector<std::string> warnings_;
  size_t unlisted_ = 0;
};

}  // namespace staffa
