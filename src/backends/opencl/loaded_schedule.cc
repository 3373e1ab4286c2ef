#include "backends/opencl/loaded_schedule.h"

#include "backends/opencl/rules.h"

namespace staffa::opencl {

LoadedSchedule::LoadedSchedule(const std::shared_ptr<Device>& device, cl_command_queue queue,
                               WeightStore& store, const Subgraph& subgraph, Schedule schedule,
                               const StateBinding& state)
    : device_(*device),
      queue_(queue),
      graph_(subgraph.graph),
      nodes_(subgraph.nodes),
      state_(state),
      schedule_(std::move(schedule)),
      memory_(device, queue, store, schedule_),
      borders_(device, schedule_),
      findings_(schedule_.watched_nodes.size()) {
  for (const Launch& launch : schedule_.launches) {
    with_context([&] { return describe(subgraph.nodes[launch.node]); },
                 [&] {
                   Task& task = tasks_.emplace_back(launch.node);
                   if (launch.call != nullptr) {
                     task.users.emplace(device_, queue, launch, memory_);
                   } else {
                     task.own.emplace(device_, launch, memory_, borders_);
                   }
                 });
  }
  schedule_.launches = {};
  for (DeviceTensor& tensor : schedule_.tensors) tensor = {tensor.type, tensor.count};
  for (const Transfer& upload : schedule_.uploads) {
    indices_.emplace_back(upload.gather != nullptr ? schedule_.tensors[upload.tensor].count : 0);
  }
}

size_t LoadedSchedule::bytes_of(TensorId id) const {
  return schedule_.tensors[id].count * size_of(schedule_.tensors[id].type);
}

void LoadedSchedule::narrow(const Transfer& upload, Addresses addresses, std::span<int32_t> indices) const {
  const auto from = [&](const std::byte* data) {
    with_context(
        [&] { return describe(*upload.gather); },
        [&] { narrow_indices(graph_, *upload.gather, reinterpret_cast<const int64_t*>(data), indices); });
  };
  if (!upload.state) return from(addresses[upload.value]);
  state_.memory->access([&](std::byte* data) { from(data + start_of(state_, *upload.state)); });
}

void LoadedSchedule::upload(Addresses addresses) {
  copied_bytes_ = 0;
  if (has_halves()) {
    const cl_int zero = 0;
    device_.check(
        device_.cl().clEnqueueFillBuffer(queue_, memory_.buffer(schedule_.findings), &zero, sizeof(zero), 0,
                                         bytes_of(schedule_.findings), 0, nullptr, nullptr),
        "start a run");
  }
  for (size_t i = 0; i < indices_.size(); ++i) {
    const Transfer& upload = schedule_.uploads[i];
    if (borders_.memory_of(upload.tensor) != nullptr) continue;
    const void* data = addresses[upload.value];
    if (upload.gather != nullptr) {
      narrow(upload, addresses, indices_[i]);
      data = indices_[i].data();
    } else if (upload.state) {
      device_.check(device_.cl().clEnqueueCopyBuffer(
                        queue_, StateBuffer::of(state_).buffer(), memory_.buffer(upload.tensor),
                        start_of(state_, *upload.state), 0, bytes_of(upload.tensor), 0, nullptr, nullptr),
                    "take a state");
      continue;
    }
    copied_bytes_ += static_cast<int64_t>(bytes_of(upload.tensor));
    device_.check(device_.cl().clEnqueueWriteBuffer(queue_, memory_.buffer(upload.tensor), CL_FALSE, 0,
                                                    bytes_of(upload.tensor), data, 0, nullptr, nullptr),
                  "take an input");
  }
}

// Gives the event of the last transfer, or null.
Owned<cl_event> LoadedSchedule::download(Addresses addresses) {
  if (has_halves()) {
    device_.check(
        device_.cl().clEnqueueReadBuffer(queue_, memory_.buffer(schedule_.findings), CL_FALSE, 0,
                                         bytes_of(schedule_.findings), findings_.data(), 0, nullptr, nullptr),
        "give an output");
  }
  cl_event last = nullptr;
  for (const Transfer& download : schedule_.downloads) {
    const Library& cl = device_.cl();
    cl_mem from = memory_.buffer(download.tensor);
    const size_t bytes = bytes_of(download.tensor);
    cl_event* const event = &download == &schedule_.downloads.back() ? &last : nullptr;
    if (CallerMemory* shared = borders_.memory_of(download.tensor)) {
      device_.check(shared->give_to_host(queue_, event), "give an output");
      continue;
    }
    if (!download.state) copied_bytes_ += static_cast<int64_t>(bytes);
    device_.check(download.state
                      ? cl.clEnqueueCopyBuffer(queue_, from, StateBuffer::of(state_).buffer(), 0,
                                               start_of(state_, *download.state), bytes, 0, nullptr, event)
                      : cl.clEnqueueReadBuffer(queue_, from, CL_FALSE, 0, bytes, addresses[download.value], 0,
                                               nullptr, event),
                  "give an output");
  }
  return {last, device_.cl().clReleaseEvent};
}

// A driver may start nothing until it is flushed. So the GPU works while the host enqueues the rest.
void LoadedSchedule::enqueue_tasks() {
  constexpr size_t kLaunchesPerFlush = 10;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (i > 0 && i % kLaunchesPerFlush == 0) device_.check(device_.cl().clFlush(queue_), "start its kernels");
    Task& task = tasks_[i];
    with_context([&] { return describe(nodes_[task.node]); },
                 [&] { task.own ? task.own->enqueue(queue_) : task.users->enqueue(); });
  }
}

// Staffa's kernels go to a timed queue, which takes turns with the usual one.
void LoadedSchedule::time_tasks(std::span<Cost> node_costs) {
  const Owned<cl_command_queue> timed = device_.make_queue(true);
  const auto wait_for = [&](cl_command_queue queue) {
    device_.check(device_.cl().clFinish(queue), "finish the run");
  };
  std::vector<std::pair<size_t, Owned<cl_event>>> events;
  const auto time = [&](Task& task) {
    if (task.own) {
      events.emplace_back(task.node, task.own->enqueue_timed(timed.get()));
    } else {
      wait_for(timed.get());
      node_costs[task.node].milliseconds += task.users->milliseconds_of_a_run();
    }
  };
  wait_for(queue_);
  try {
    for (Task& task : tasks_) with_context([&] { return describe(nodes_[task.node]); }, [&] { time(task); });
  } catch (...) {
    device_.cl().clFinish(timed.get());
    throw;
  }
  wait_for(timed.get());
  for (const auto& [node, event] : events)
    node_costs[node].milliseconds += milliseconds_of(device_, event.get());
}

void LoadedSchedule::execute(Addresses addresses, std::span<Cost> node_costs) {
  const Library& cl = device_.cl();
  Owned<cl_event> last(nullptr, nullptr);
  try {
    borders_.begin_run(queue_, addresses);
    upload(addresses);
    for (Task& task : tasks_) {
      if (task.own) task.own->bind(state_, borders_);
    }
    node_costs.empty() ? enqueue_tasks() : time_tasks(node_costs);
    last = download(addresses);
  } catch (...) {
    // What is queued must not touch the caller's memory after the call.
    borders_.end_run(queue_);
    throw;
  }
  device_.check(borders_.end_run(queue_), "finish the run");
  if (last == nullptr) return;
  // A command that a lost device dropped is finished too, with an error as its status.
  cl_int status = CL_COMPLETE;
  device_.check(
      cl.clGetEventInfo(last.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status, nullptr),
      "finish the run");
  device_.check(std::min(status, CL_COMPLETE), "finish the run");
}

LoadedSchedule::Misfits LoadedSchedule::read_findings() const {
  Misfits misfits;
  for (size_t i = findings_.size(); i-- > 0;) {
    const Node* node = &nodes_[schedule_.watched_nodes[i]];
    if ((findings_[i] & kOverflow) != 0) misfits.overflow = node;
    if ((findings_[i] & (kFaint | kSound)) == kFaint) misfits.underflow = node;
  }
  return misfits;
}

LoadedSchedule::Misfits LoadedSchedule::run(Addresses addresses, std::span<Cost> node_costs) {
  execute(addresses, node_costs);
  return read_findings();
}

}  // namespace staffa::opencl
