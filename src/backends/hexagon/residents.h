// A program's resident regions: its packed weights and its caches. Each is used where it lies, if that is in
// a buffer that the skel can pin. Any other is copied for each run.
#pragma once

#include "backends/hexagon/program.h"
#include "backends/hexagon/user_buffer.h"

namespace staffa::hexagon {

class Residents {
 public:
  // The connection and the list outlive it.
  Residents(Connection& connection, std::span<const Program::Resident> list);

  // These two give a request with the list that follows it. The bytes are valid until the next is asked for.
  RemoteBuffer after(const dsp::LoadRequest& request);
  RemoteBuffer after(dsp::RunRequest request);

  // Finds where each lies for the next run.
  void find(Addresses addresses, const Deadline& deadline, Cost& cost);
  // Gives them to the DSP for the length of `call`. The host has them back afterwards, even if that fails.
  void lend(const auto& call) const {
    sync(CpuAccess::kEnd);
    try {
      call();
    } catch (...) {
      sync(CpuAccess::kBegin);
      throw;
    }
    sync(CpuAccess::kBegin);
  }
  // Copies back what the run wrote to a copy.
  void finish(Addresses addresses, Cost& cost) const;

  int64_t memory_bytes() const { return copy_bytes_; }

 private:
  void sync(CpuAccess moment) const;
  RemoteBuffer joined(std::span<const std::byte> request, std::span<const std::byte> list);

  Connection& connection_;
  std::span<const Program::Resident> list_;
  std::vector<dsp::ResidentPlace> places_;
  std::vector<const SharedBuffer*> shared_with_host_;
  std::vector<std::unique_ptr<UserBuffer>> copies_;  // Each is made when it is first needed.
  std::vector<bool> is_copied_;
  std::vector<std::byte> message_;
  int64_t copy_bytes_ = 0;
};

}  // namespace staffa::hexagon
