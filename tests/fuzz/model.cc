// A model that opens must also be stored and opened again, and run or be refused, without a fault.
#include <algorithm>

#include "files/npy.h"
#include "fuzz/harness.h"

namespace staffa::fuzzing {
namespace {

constexpr size_t kMostInputBytes = 1 << 16;
constexpr int64_t kMostMacs = 1 << 20;

cli::Array sample_for(const staffa_port& input) {
  cli::Array array{.type = input.type, .shape = {input.shape, input.shape + std::max(input.rank, 0)}};
  std::ranges::replace(array.shape, -1, 3);
  const size_t size = cli::byte_size(array.type, array.shape);
  if (size > kMostInputBytes) throw std::runtime_error("the input is too large to be quick");
  array.bytes.resize(size);
  const size_t element = staffa_type_size(array.type);
  for (size_t i = 0; i < size / element; ++i) {
    if (array.type == STAFFA_FLOAT32) {
      reinterpret_cast<float*>(array.bytes.data())[i] = static_cast<float>(i * 5 % 7) - 2.5F;
    } else {
      array.bytes[i * element] = std::byte{(i + 1) % 2 != 0};
    }
  }
  return array;
}

void run(const Model& model, const std::string& runtime) {
  Session session(model, {.runtimes = runtime, .threads = 1, .timeout_ms = 200});
  std::vector<cli::Array> arrays;
  for (const staffa_port* input : session.inputs()) arrays.push_back(sample_for(*input));
  for (size_t i = 0; i < arrays.size(); ++i) session.bind_input(i, arrays[i].view());
  if (session.describe().macs <= kMostMacs) session.run();
}

}  // namespace

void fuzz(std::span<const std::byte> input) {
  // Borrowed bytes end where the sanitizer's guard starts.
  const Model model = Model::open(input, {.skip_checksum = true, .borrow_bytes = true});
  const std::string stored = model.bytes();
  try {
    Model::open(std::as_bytes(std::span(stored)));
  } catch (const Exception& error) {
    expect(error.status() == STAFFA_OUT_OF_MEMORY, std::string("once stored: ") + error.what());
  }
  for (const char* runtime : {"reference", "cpu"}) succeeds([&] { run(model, runtime); });
}

}  // namespace staffa::fuzzing
