// A model that opens must also be stored and opened again, and be run and quantised or else refused, without
// a fault.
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

class Sample {
 public:
  explicit Sample(const Model& model) {
    for (const staffa_port* input : model.inputs()) arrays_.push_back(sample_for(*input));
  }

  void bind(SessionRef session) const {
    for (size_t i = 0; i < arrays_.size(); ++i) session.bind_input(i, arrays_[i].view());
  }

  bool runs(const Model& model, const std::string& runtime) const {
    return succeeds([&] {
      Session session(model, {.runtimes = runtime, .threads = 1, .timeout_ms = 200});
      bind(session);
      if (session.describe().macs > kMostMacs) throw std::runtime_error("it is too large to be quick");
      session.run();
      if (!session.states().empty()) session.run();
    });
  }

 private:
  std::vector<cli::Array> arrays_;
};

Model stored_and_opened(const Model& model) {
  const std::string stored = model.bytes();
  try {
    return Model::open(std::as_bytes(std::span(stored)));
  } catch (const Exception& error) {
    expect(error.status() == STAFFA_OUT_OF_MEMORY, std::string("once stored: ") + error.what());
    throw;
  }
}

}  // namespace

void fuzz(std::span<const std::byte> input) {
  // Borrowed bytes end where the sanitizer's guard starts.
  Model model = Model::open(input, {.skip_checksum = true, .borrow_bytes = true});
  if (const staffa_model_info& info = model.info(); info.suggested_state_count > 0) {
    succeeds([&] {
      check(staffa_model_add_states(model.get(), info.suggested_states, info.suggested_state_count, 0));
    });
  }
  stored_and_opened(model);
  const Sample sample(model);
  const bool runs_plainly = sample.runs(model, "reference");
  // Quantising is slow, so only a share of the inputs gets it.
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(input.data()), input.size()});
  if (!sample.runs(model, "cpu") || !runs_plainly || hash % 4 != 0) return;
  const Model quantized =
      model.quantize({.sample_count = 1,
                      .bind_sample = [&](size_t, SessionRef session) { sample.bind(session); },
                      .activation_bits = static_cast<int>(hash / 4 % 3) * 8,
                      .threads = 1});
  sample.runs(stored_and_opened(quantized), "cpu");
}

}  // namespace staffa::fuzzing
