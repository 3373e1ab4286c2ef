// A node's factory and operation in a CPU or GPU library.
#pragma once

#include "udo/c_structs.h"
#include "udo/package.h"

namespace staffa::udo {

class Operation {
 public:
  // `handles` are the `tensorData` of the inputs and then of the outputs. They, and the factory's
  // `infrastructure`, outlive it.
  Operation(std::shared_ptr<const Call> call, void* infrastructure, std::span<void* const> handles);
  ~Operation() { release_all(); }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  // Fails too when it leaves an output with a size that it may not have.
  void execute();
  // Writes the dimensions that the last execution gave an output.
  void copy_sizes(size_t output, int32_t* sizes);

 private:
  void release_all() noexcept;

  std::shared_ptr<const Call> call_;
  const Implementation& library_;
  CStructs structs_;
  std::vector<std::vector<uint32_t>> largest_;  // For each output.
  std::optional<SnpeUdo_OpFactory_t> factory_;
  std::optional<SnpeUdo_Operation_t> operation_;
};

}  // namespace staffa::udo
