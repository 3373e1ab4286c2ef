#include "backends/opencl/bound_kernel.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace staffa::opencl {
namespace {

// Below this, no choice saves as much as it costs to make.
constexpr int64_t kLeastTunedWork = 4'000'000;
constexpr int kTimings = 3;

}  // namespace

void BoundKernel::set(cl_uint index, const auto& value) const {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is passed as the pointer that it is.
  const size_t size = sizeof(value);
  device_.check(device_.cl().clSetKernelArg(kernel_.get(), index, size, static_cast<const void*>(&value)),
                "set an argument");
}

// Gives the sizes among the arguments as text. It only lists the states.
std::string BoundKernel::set_arguments(const Launch& launch, Memory& memory, const SharedBorders& borders) {
  std::string sizes;
  cl_uint index = 0;
  for (const Argument& argument : launch.arguments) {
    if (const auto* tensor = std::get_if<TensorArgument>(&argument)) {
      cl_mem own = memory.object_for(*tensor);
      set(index, own);
      if (borders.may_share(tensor->tensor)) borders_.push_back({index, *tensor, own});
    } else if (const auto* state = std::get_if<StateArgument>(&argument)) {
      states_[index++] = state->place;
    } else if (const auto* zeros = std::get_if<ZerosOf>(&argument)) {
      set(index, static_cast<int32_t>(memory.zeros_of(zeros->tensor)));
    } else if (const auto* place = std::get_if<Index>(&argument)) {
      set(index, place->value);
    } else if (const auto* number = std::get_if<int32_t>(&argument)) {
      set(index, *number);
      sizes += concat(" ", *number);
    } else if (const auto* axis = std::get_if<Axis>(&argument)) {
      set(index, *axis);
    } else {
      set(index, std::get<float>(argument));
    }
    ++index;
  }
  return sizes;
}

BoundKernel::BoundKernel(Device& device, const Launch& launch, Memory& memory, const SharedBorders& borders)
    : device_(device), kernel_(device.make_kernel(launch.source, launch.is_relaxed)), items_(launch.items) {
  const std::string arguments = set_arguments(launch, memory, borders);
  const std::vector<Range> sizes = launch.team > 0 ? std::vector<Range>{{launch.team, 1}} : group_sizes();
  group_ = sizes[0];
  if (launch.macs < kLeastTunedWork || sizes.size() == 1) return;

  const std::string key = concat("work-group size for", arguments, '\n', launch.source);
  const auto text_of = [](const Range& size) { return concat(size[0], "x", size[1]); };
  const auto known = std::ranges::find(sizes, device.cache().find(key).value_or(""), text_of);
  group_ = known != sizes.end() ? *known : sizes[fastest_of(sizes)];
  if (known == sizes.end()) device.cache().store(key, text_of(group_));
}

// The first is the one for a launch that is not tuned.
std::vector<Range> BoundKernel::group_sizes() const {
  const DeviceTraits& traits = device_.traits();
  // A CPU's driver may compile anew for each size, so it gets few.
  const std::vector<Range> shapes =
      traits.is_cpu ? std::vector<Range>{{1, 16}, {1, 64}, {8, 4}}
                    : std::vector<Range>{{8, 8},  {1, 64}, {2, 32}, {4, 16}, {16, 4}, {32, 2},
                                         {4, 32}, {16, 8}, {64, 2}, {4, 64}, {16, 16}};
  const size_t most = std::min(traits.group_items, device_.group_items_of(kernel_.get()));
  std::vector<Range> sizes;
  for (Range size : shapes) {
    const size_t items = size[0] * size[1];
    // What one side cannot fill goes to the other.
    if (items_[1] == 1 && (items_[0] >= 64 * items || !traits.is_cpu)) size = {items, 1};
    size[0] = std::min({size[0], std::bit_ceil(items_[0]), traits.group_sides[0], most});
    size[1] = std::min({items / size[0], traits.group_sides[1], most / size[0]});
    if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
  }
  return sizes;
}

size_t BoundKernel::fastest_of(const std::vector<Range>& sizes) {
  const Owned<cl_command_queue> queue = device_.make_queue(true);
  std::vector<double> least(sizes.size(), INFINITY);
  for (int round = 0; round < kTimings; ++round) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      group_ = sizes[i];
      const Owned<cl_event> event = enqueue_timed(queue.get());
      device_.check(device_.cl().clFinish(queue.get()), "time a kernel");
      least[i] = std::min(least[i], milliseconds_of(device_, event.get()));
    }
  }
  return std::ranges::min_element(least) - least.begin();
}

void BoundKernel::bind(const StateBinding& binding, const SharedBorders& borders) {
  for (const auto& [index, place] : states_) {
    set(index, StateBuffer::of(binding).buffer());
    set(index + 1, checked_cast<int32_t>(start_of(binding, place) / sizeof(float)));
  }
  for (BorderArgument& border : borders_) {
    cl_mem shared = borders.object_for(border.argument);
    if (shared != nullptr || border.is_shared) set(border.index, shared != nullptr ? shared : border.own);
    border.is_shared = shared != nullptr;
  }
}

void BoundKernel::enqueue(cl_command_queue queue, cl_event* event) const {
  const auto whole = [&](size_t d) { return (items_[d] + group_[d] - 1) / group_[d] * group_[d]; };
  const Range global = {whole(0), whole(1)};
  device_.check(device_.cl().clEnqueueNDRangeKernel(queue, kernel_.get(), 2, nullptr, global.data(),
                                                    group_.data(), 0, nullptr, event),
                "start a kernel");
}

Owned<cl_event> BoundKernel::enqueue_timed(cl_command_queue queue) const {
  cl_event event = nullptr;
  enqueue(queue, &event);
  return {event, device_.cl().clReleaseEvent};
}

double milliseconds_of(Device& device, cl_event event) {
  const auto time = [&](cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    device.check(
        device.cl().clGetEventProfilingInfo(event, moment, sizeof(nanoseconds), &nanoseconds, nullptr),
        "time a kernel");
    return nanoseconds;
  };
  return static_cast<double>(time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START)) / 1e6;
}

}  // namespace staffa::opencl
