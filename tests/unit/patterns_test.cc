#include "base/patterns.h"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/random.h"

namespace staffa::testing {
namespace {

std::string seeded_text(Random& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (int64_t left = random.between(0, 5); left > 0; --left)
    text += pieces[random.between(0, std::ssize(pieces) - 1)];
  return text;
}

TEST(Patterns, FitAsInTheCLibrary) {
  Random random(1);
  int fitting = 0;
  for (int trial = 0; trial < 50'000; ++trial) {
    const std::string pattern =
        seeded_text(random, {"*", "*", "?", "a", "/", "]", "-", "\\*", "[ab]", "[!a]", "[^1]", "[]a]", "[a-]",
                             "[0-9]", "[\\]]", "[[:digit:]b]"});
    const std::string name = seeded_text(random, {"a", "a", "b", "1", "/", "]", "-", "*"});
    const bool is_due = fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    ASSERT_EQ(fits_pattern(pattern, name), is_due) << pattern << " on " << name;
    fitting += is_due ? 1 : 0;
  }
  EXPECT_GT(fitting, 2000);
}

TEST(Patterns, TakeWholeCharactersAndAnUnclosedBracket) {
  EXPECT_TRUE(fits_pattern("?_[α-ω]", "猫_β"));
  EXPECT_FALSE(fits_pattern("??", "猫"));
  EXPECT_TRUE(fits_pattern("x[*", "x[0]"));
  EXPECT_FALSE(fits_pattern("x\\", "x"));
}

}  // namespace
}  // namespace staffa::testing
