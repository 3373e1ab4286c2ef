// A sample: the files for one inference, and their binding to a session.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>

#include "files/npy.h"

namespace staffa::cli {

struct SampleFile {
  std::filesystem::path path;
  std::optional<size_t> input;  // Without it, the file is for the only input, or is an .npz for all.
};

struct Sample {
  static Sample of_file(const std::filesystem::path& path);

  std::string name;  // For messages.
  std::vector<SampleFile> files;
  bool starts_stream = false;  // The session's state is reset before it.
};

// Keeps the memory of the sample that was bound last.
class SampleBinder {
 public:
  // `raw_is_nhwc`: a .raw file for an NCHW input holds NHWC, as SNPE's do.
  explicit SampleBinder(bool raw_is_nhwc) : raw_is_nhwc_(raw_is_nhwc) {}

  void bind(const Sample& sample, SessionRef session);
  // The same values on every machine: floats from -1 to 1, and zeros for other types.
  void bind_seeded(SessionRef session);

 private:
  void bind_file(const SampleFile& file, SessionRef session);
  void bind_archive(const std::filesystem::path& path, SessionRef session);
  void bind_array(Array array, size_t input, SessionRef session);

  bool raw_is_nhwc_;
  std::deque<Array> arrays_;
};

// Fails with the names that there are.
size_t index_of_input(Ports inputs, std::string_view name);

// Fails, naming the flag to add, unless every size of the input is known.
std::vector<int64_t> fixed_shape(const staffa_port& input);

}  // namespace staffa::cli
