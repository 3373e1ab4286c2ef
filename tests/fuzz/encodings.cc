// AIMET's encodings, put on the model that tests/test_encodings.py writes them for.
#include <numeric>

#include "files/file.h"
#include "fuzz/harness.h"

namespace staffa::fuzzing {

void fuzz(std::span<const std::byte> input) {
  static const std::vector<int64_t> kShape = {3, 8};
  static const std::vector<float> kValues = [] {
    std::vector<float> values(24);
    std::iota(values.begin(), values.end(), -9.5F);
    return values;
  }();
  static const Model kModel = Builder(17)
                                  .input("x", STAFFA_FLOAT32, kShape)
                                  .constant("constant0", tensor(kValues, std::vector<int64_t>{8, 3}))
                                  .node("MatMul", {"x", "constant0"}, {"y"})
                                  .output("y")
                                  .finish();
  const auto bind = [](size_t /*index*/, SessionRef session) {
    session.bind_input(0, tensor(kValues, kShape));
  };
  const std::string stored = kModel
                                 .quantize({.sample_count = 1,
                                            .bind_sample = bind,
                                            .activation_bits = 8,
                                            .threads = 1,
                                            .encodings = cli::read_text("encodings", as_file(input))})
                                 .bytes();
  try {
    Session session(Model::open(std::as_bytes(std::span(stored))), {.threads = 1});
    bind(0, session);
    session.run();
  } catch (const Exception& error) {
    expect(false, std::string("once quantised: ") + error.what());
  }
}

}  // namespace staffa::fuzzing
