// Measures a model's noise against the float32 one, on a few of the samples.
#pragma once

#include "quantize/workshop.h"

namespace staffa {

// For each judged tensor, the energy of its error over that of its values.
using Noises = std::vector<double>;

struct Verdict {
  Noises noises;
  // With a margin for other data, which is wider the more the samples disagree.
  Noises bounds;
};

class Judge {
 public:
  // It keeps up to `samples`, evenly spread, as far as a fixed amount of memory goes.
  Judge(const ModelFile& exact, Values tensors, size_t samples, Workshop& workshop);

  size_t samples() const { return probes_.size(); }
  // `file` numbers its values as the exact one does.
  Verdict measure(ModelFile file, size_t samples = SIZE_MAX);

 private:
  struct Probe {
    std::vector<OwnedTensor> inputs;
    std::vector<OwnedTensor> results;
  };

  Values tensors_;
  int threads_;
  std::vector<Probe> probes_;
  std::unique_ptr<Session> last_;  // It keeps its packed weights for the next to share.
};

}  // namespace staffa
