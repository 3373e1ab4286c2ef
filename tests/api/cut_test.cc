#include <gmock/gmock.h>

#include "api/models.h"

namespace staffa::testing {
namespace {

Model cut_model(const Model& model, const std::vector<const char*>& tensors) {
  staffa_model* rest = nullptr;
  check(staffa_model_cut(model.get(), tensors.data(), tensors.size(), &rest));
  return Model(rest);
}

TEST(Cut, TheRestGivesTheWholeModelsOutput) {
  for (const Model& model : {small_network(), quantized_small_network()}) {
    const Floats input = small_input(1);
    const Shape shape = small_input_shape();
    Session whole(model, {.outputs = {"pool", "y"}});
    whole.bind_input(0, tensor(input, shape));
    whole.run();

    Session rest(cut_model(model, {"x", "relu", "pool", "pool"}));
    ASSERT_EQ(rest.inputs().size(), 1);
    EXPECT_STREQ(rest.inputs()[0]->name, "pool");
    rest.bind_input(0, whole.output(0));
    rest.run();
    EXPECT_EQ(output_of(rest), output_of(whole, 1));
  }
}

TEST(Cut, ATensorThatIsNotComputedIsRefused) {
  for (const char* name : {"absent", "conv", ""}) {
    EXPECT_THAT([&] { cut_model(small_network(), {name}); },
                ::testing::ThrowsMessage<Exception>(::testing::HasSubstr("computes no tensor")));
  }
  staffa_model* rest = nullptr;
  EXPECT_EQ(staffa_model_cut(nullptr, nullptr, 0, &rest), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(staffa_model_cut(small_network().get(), nullptr, 1, &rest), STAFFA_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace staffa::testing
