// Chooses the cores on which a session's threads run, and holds threads there.
#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace staffa {

// By Linux's numbers.
using CoreSet = std::bitset<1024>;

// What Linux says of a core. What it does not say is 0.
struct CoreSpeed {
  int64_t capacity = 0;  // The fastest core has 1024.
  int64_t kilohertz = 0;
};

// `folder` is laid out as /sys/devices/system/cpu is.
std::vector<CoreSpeed> read_core_speeds(const std::filesystem::path& folder);
// This machine's. Empty unless it is Linux on Arm: a PC's slower cores are still worth a thread.
const std::vector<CoreSpeed>& core_speeds();

// Of the calling thread. The first gives none where the call fails.
CoreSet get_affinity();
bool set_affinity(const CoreSet& cores);

// The online cores that the calling thread may run on.
CoreSet allowed_cores();

struct ThreadChoice {
  // With `wanted` 0, there is a thread for each big core among the `allowed`.
  static ThreadChoice of(int wanted, const std::vector<CoreSpeed>& speeds, const CoreSet& allowed);

  int threads = 1;
  CoreSet cores{};  // Where they are held. With none, the system places them.
};

// Narrows the calling thread's affinity to `cores`, unless that would leave it none. Gives the affinity that
// it had if it changed, and otherwise none. With no `cores`, it makes no system call.
CoreSet keep_to(const CoreSet& cores);

// The same for as long as this lives.
class HeldOnCores {
 public:
  explicit HeldOnCores(const CoreSet& cores) : before_(keep_to(cores)) {}
  ~HeldOnCores();
  HeldOnCores(const HeldOnCores&) = delete;
  HeldOnCores& operator=(const HeldOnCores&) = delete;

 private:
  CoreSet before_;
};

}  // namespace staffa
