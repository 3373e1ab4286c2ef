// Writes a seed for each sound command into the working folder.
#include <fstream>
#include <iterator>

#include "fuzz/program.h"
#include "support/sound_commands.h"

int main() {  // NOLINT(bugprone-exception-escape)
  int number = 0;
  std::vector<staffa::dsp::Command> commands = staffa::testing::sound_commands();
  std::ranges::copy(staffa::testing::sound_products(), std::back_inserter(commands));
  for (const staffa::dsp::Command& command : commands) {
    staffa::fuzzing::CheckRequest request{.command = command, .workers = 3};
    std::ranges::fill(request.region_bytes, staffa::testing::kFastBytes);
    std::ofstream file(std::to_string(number++), std::ios::binary);
    if (!file.write(reinterpret_cast<const char*>(&request), sizeof(request))) return 1;
  }
  return 0;
}
