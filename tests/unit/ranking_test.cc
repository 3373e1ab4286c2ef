#include "quantize/ranking.h"

#include <gtest/gtest.h>

namespace staffa {
namespace {

TEST(Ranking, StepsThatAreBroughtForwardKeepTheirCosts) {
  Ranking ranking{all_at({Part::group(0), Part::group(1), Part::group(2), Part::group(3), Part::group(4)},
                         Precision::k16),
                  {0, 1, 3, 7, 15, 31},
                  {}};
  ranking.bring_forward(2, 4, 1);
  std::vector<int32_t> order(ranking.steps.size());
  std::ranges::transform(ranking.steps, order.begin(), [](const Setting& step) { return step.part.index; });
  EXPECT_EQ(order, (std::vector<int32_t>{0, 2, 3, 1, 4}));
  EXPECT_EQ(ranking.costs, (std::vector<double>{0, 1, 5, 13, 15, 31}));
}

}  // namespace
}  // namespace staffa
