// Writes a seed for each sound command into the working folder.
#include <fstream>

#include "fuzz/program.h"
#include "support/sound_commands.h"

int main() {  // NOLINT(bugprone-exception-escape)
  int number = 0;
  for (const staffa::dsp::Command& command : staffa::testing::sound_commands()) {
    staffa::fuzzing::CheckRequest request{.command = command, .workers = 3};
    std::ranges::fill(request.region_bytes, staffa::testing::kFastBytes);
    std::ofstream file(std::to_string(number++), std::ios::binary);
    if (!file.write(reinterpret_cast<const char*>(&request), sizeof(request))) return 1;
  }
  return 0;
}
