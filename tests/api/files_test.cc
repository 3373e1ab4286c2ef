// An opened model and the file that it came from.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "api/models.h"
#include "support/failure.h"

namespace staffa::testing {
namespace {

// The CPU reads the weights of a product with one row where they lie.
Model sum_times(float weight) {
  return Builder(17)
      .input("x", STAFFA_FLOAT32, {1, 256})
      .constant("w", tensor(Floats(size_t{256} * 256, weight), Shape{256, 256}))
      .node("Gemm", {"x", "w"}, {"y"}, {{"transB", int64_t{1}}})
      .output("y")
      .finish();
}

class ModelFiles : public ::testing::Test {
 protected:
  void SetUp() override { write_in_place(sum_times(1).bytes()); }
  void TearDown() override { std::filesystem::remove(path_); }

  void write_in_place(const std::string& bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }
  static float first_result(const Model& model) { return run_once(model, Floats(256, 1), {1, 256})[0]; }

  std::string path_ = scratch_path(".stf");
};

TEST_F(ModelFiles, AModelOutlivesAnyChangeToItsFile) {
  const Model model = Model::open(path_);
  write_in_place(sum_times(2).bytes());
  EXPECT_EQ(first_result(model), 256);
  write_in_place("");
  EXPECT_EQ(first_result(model), 256);
}

TEST_F(ModelFiles, AMappedModelReadsItsFile) {
  const Model model = Model::open(path_, {.map_files = true});
  EXPECT_EQ(first_result(model), 256);
  // Windows would not cut a mapped file short.
  std::fstream(path_, std::ios::in | std::ios::out | std::ios::binary) << sum_times(2).bytes();
  EXPECT_EQ(first_result(model), 512);
}

// This program has no manifest, so on Windows its code page is not UTF-8.
TEST_F(ModelFiles, APathIsUtf8) {
  const std::filesystem::path folder = std::filesystem::path(scratch_path("-")) += u8"модели 猫";
  std::filesystem::create_directory(folder);
  const std::u8string wide = (folder / u8"é🐈.stf").u8string();
  const std::string path(wide.begin(), wide.end());
  EXPECT_THAT(failure_of([&] { Model::open(path); }), ::testing::HasSubstr("é🐈.stf"));
  for (const float weight : {1.0F, 2.0F}) {
    sum_times(weight).save(path);
    EXPECT_TRUE(std::filesystem::exists(wide));
    for (const bool maps : {false, true})
      EXPECT_EQ(first_result(Model::open(path, {.map_files = maps})), 256 * weight);
  }
  EXPECT_EQ(std::filesystem::remove_all(folder), 2U);
}

TEST_F(ModelFiles, AnAttributeThatTheFormatLacksIsRefused) {
  const std::string stored = small_network().bytes();
  // The second is known, but not for a Conv or a pool.
  for (const std::string name : {"strange", "epsilon"}) {
    std::string bytes = stored;
    bytes.replace(bytes.find("strides"), name.size(), name);
    write_in_place(bytes);
    EXPECT_THAT(failure_of([&] { Model::open(path_, {.skip_checksum = true}); }),
                ::testing::AllOf(::testing::HasSubstr("no attribute '" + name + "'"),
                                 ::testing::HasSubstr("upgrade")));
  }
}

}  // namespace
}  // namespace staffa::testing
