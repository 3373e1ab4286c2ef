// The table of operators, and the names that files have for their parameters.
#include <gtest/gtest.h>

#include "formats/vocabulary.h"
#include "ops/operator.h"
#include "ops/parameters.h"

namespace staffa::testing {
namespace {

TEST(Operators, EachHasAnEntryAndItsOwnName) {
  for (size_t index = 0; index < kOperatorNames.size(); ++index) {
    const auto op = static_cast<Op>(index);
    EXPECT_EQ(operator_named(name_of(op)), op);
    EXPECT_EQ(operator_of(Node{.op = op}).op, op) << name_of(op);
  }
  EXPECT_FALSE(find_operator("conv").has_value());
}

TEST(Operators, StoreOnlyWhatDiffersFromTheDefault) {
  Node node{.op = Op::kConv};
  read_attributes({{"group", int64_t{1}}, {"strides", Ints{2, 3}}, {"max", 6.0F}}, node);
  EXPECT_EQ(node.parameters.as<ConvParameters>().strides, (Ints{2, 3}));
  EXPECT_EQ(node.clamp().high, 6);
  const Attributes stored = attributes_of(node);
  EXPECT_FALSE(stored.has("group"));
  EXPECT_EQ(stored.get<Ints>("strides"), (Ints{2, 3}));
  EXPECT_EQ(stored.get<float>("max"), 6);
}

TEST(Operators, RefuseAnAttributeThatIsUnknownOrOfTheWrongType) {
  Node node{.op = Op::kConv};
  EXPECT_THROW(read_attributes({{"groups", int64_t{2}}}, node), Error);
  EXPECT_THROW(read_attributes({{"group", 2.0F}}, node), Error);
}

}  // namespace
}  // namespace staffa::testing
