#include "support/test_case.h"

std::vector<TestCase> test_cases() {
  const std::vector<float> gain = {0.5F, -1, 2, 0.25F, 1.5F};
  return {{"ChannelGain", {"cpu", "gpu", "dsp"}, {{{2, 5, 9, 11}}}, 1, {{"gain", gain}}, 30}};
}
