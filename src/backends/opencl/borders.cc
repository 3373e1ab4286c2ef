#include "backends/opencl/borders.h"

#include <algorithm>

namespace staffa::opencl {

SharedBorders::SharedBorders(std::shared_ptr<Device> device, const Schedule& schedule)
    : device_(std::move(device)) {
  std::vector<Transfer> transfers = schedule.uploads;
  transfers.insert(transfers.end(), schedule.downloads.begin(), schedule.downloads.end());
  for (const Transfer& transfer : transfers) {
    const DeviceTensor& tensor = schedule.tensors[transfer.tensor];
    if (transfer.gather == nullptr && !transfer.state && !tensor.contents &&
        std::ranges::count(transfers, transfer.tensor, &Transfer::tensor) == 1)
      borders_.emplace(transfer.tensor, Border{transfer.value, tensor});
  }
  // The caller's memory has no zeros after it, and a user's operator keeps the buffers that it was made with.
  for (const Launch& launch : schedule.launches) {
    for (const Argument& argument : launch.arguments) {
      if (const auto* zeros = std::get_if<ZerosOf>(&argument)) borders_.erase(zeros->tensor);
      const auto* use = std::get_if<TensorArgument>(&argument);
      if (use == nullptr || !may_share(use->tensor)) continue;
      borders_.at(use->tensor).uses.push_back(*use);
      if (launch.call != nullptr) borders_.erase(use->tensor);
    }
  }
}

void SharedBorders::begin_run(cl_command_queue queue, Addresses addresses) {
  for (auto& [id, border] : borders_) {
    border.memory = CallerMemory::claim(device_, addresses[border.value], border.tensor, border.uses);
    if (border.memory != nullptr)
      device_->check(border.memory->give_to_device(queue), "take a shared buffer");
  }
}

cl_int SharedBorders::end_run(cl_command_queue queue) {
  cl_int code = CL_SUCCESS;
  const auto note = [&](cl_int result) { code = code != CL_SUCCESS ? code : result; };
  for (auto& [id, border] : borders_) {
    if (border.memory != nullptr) note(border.memory->give_to_host(queue, nullptr));
  }
  note(device_->cl().clFinish(queue));
  for (auto& [id, border] : borders_) {
    if (border.memory != nullptr) std::exchange(border.memory, nullptr)->release();
  }
  return code;
}

CallerMemory* SharedBorders::memory_of(TensorId id) const {
  const auto found = borders_.find(id);
  return found != borders_.end() ? found->second.memory : nullptr;
}

cl_mem SharedBorders::object_for(const TensorArgument& argument) const {
  const Border& border = borders_.at(argument.tensor);
  return border.memory != nullptr ? border.memory->object_for(border.tensor.type, argument) : nullptr;
}

}  // namespace staffa::opencl
