// SNPE's input lists. A line that is taken gives each input one file, or is one file for all.
#include "input_list.h"

#include <algorithm>

#include "fuzz/harness.h"

namespace staffa::fuzzing {

void fuzz(std::span<const std::byte> input) {
  const cli::InputList list(as_file(input));
  const std::array<staffa_port, 3> ports = {{{.name = "x"}, {.name = "a"}, {.name = "b"}}};
  const std::array<const staffa_port*, 3> all = {ports.data(), &ports[1], &ports[2]};
  for (const Ports inputs : {Ports(all).first(1), Ports(all).last(2), Ports(all), Ports()}) {
    succeeds([&] {
      for (const cli::Sample& sample : list.samples(inputs)) {
        if (sample.files.size() == 1 && !sample.files[0].input) continue;
        for (size_t i = 0; i < inputs.size(); ++i) {
          expect(std::ranges::count(sample.files, i, &cli::SampleFile::input) == 1,
                 "an input has no one file");
        }
      }
    });
  }
}

}  // namespace staffa::fuzzing
