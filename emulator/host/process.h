// The loader under qemu-hexagon, and the channel to it.
#pragma once

#include <sys/types.h>

#include "host/matrix_unit.h"
#include "host/system.h"
#include "host/vtcm.h"
#include "wire.h"

namespace fastrpc_emulator {

class Process {
 public:
  explicit Process(const Device& device);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Sends `fd` along unless it is negative. Throws when the result is not 0, or the process has ended.
  Reply ask(const Request& request, int fd = -1);

  // Ends the one that is running, if any is. Any thread may call it, also during an `ask`.
  static void kill_running();
  // For a forked child: forgets that one, and lets go of its channel, so that it still ends with its host.
  static void abandon_running();

 private:
  bool send(const void* message, size_t bytes, int fd) const;
  Reply exchange(const Request& request, int fd) const;
  Reply grant(const Reply& wish);

  void expect_memory_model();
  uint64_t unit_cycles() const;

  bool models_memory_;
  Vtcm vtcm_;
  MatrixUnit matrix_unit_;
  Descriptor channel_;
  Descriptor lifeline_;
  pid_t pid_ = -1;
};

}  // namespace fastrpc_emulator
