// .npy and .npz files. An array that is read must go through a model, and be written back, whole.
#include "files/npz.h"
#include "fuzz/harness.h"

namespace staffa::fuzzing {
namespace {

void pass_through(const cli::Array& array) {
  const std::vector<int64_t> open_sizes(array.shape.size(), -1);
  Session session(
      Builder(17).input("x", array.type, open_sizes).node("Identity", {"x"}, {"y"}).output("y").finish(),
      {.runtimes = "reference", .threads = 1});
  session.bind_input(0, array.view());
  session.run();
  const staffa_tensor result = session.output(0);
  const cli::Array again =
      cli::parse_npy(cli::npy_header(result).append(static_cast<const char*>(result.data), result.byte_size));
  expect(again.type == array.type && again.shape == array.shape && again.bytes.size() == array.bytes.size(),
         "the array changed its form");
}

}  // namespace

void fuzz(std::span<const std::byte> input) {
  const std::string_view file(reinterpret_cast<const char*>(input.data()), input.size());
  if (!file.starts_with("PK")) return pass_through(cli::parse_npy(file));
  for (const auto& entry : cli::read_npz(as_file(input))) pass_through(entry.second);
}

}  // namespace staffa::fuzzing
