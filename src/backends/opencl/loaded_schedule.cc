#include "backends/opencl/loaded_schedule.h"

#include "backends/opencl/bound_kernel.h"
#include "backends/opencl/rules.h"
#include "backends/opencl/user_kernel.h"

namespace staffa::opencl {
namespace {

class LoadedSchedule : public Executable {
 public:
  LoadedSchedule(Device& device, cl_command_queue queue, const Subgraph& subgraph, Schedule schedule)
      : device_(device),
        queue_(queue),
        graph_(subgraph.graph),
        nodes_(subgraph.nodes),
        schedule_(std::move(schedule)),
        memory_(device, queue, schedule_) {
    for (const Launch& launch : schedule_.launches) {
      with_context([&] { return describe(subgraph.nodes[launch.node]); },
                   [&] {
                     Task& task = tasks_.emplace_back(launch.node);
                     if (launch.call != nullptr) {
                       task.users.emplace(device, queue, launch, memory_);
                     } else {
                       task.own.emplace(device, queue, launch, memory_);
                     }
                   });
    }
    schedule_.launches = {};
    for (DeviceTensor& tensor : schedule_.tensors) tensor.contents = nullptr;
    for (const Transfer& upload : schedule_.uploads) {
      indices_.emplace_back(upload.gather != nullptr ? schedule_.tensors[upload.tensor].count : 0);
    }
  }

  void run(Addresses addresses, Cost&) override {
    execute(addresses, [](Task& task) { task.own ? task.own->enqueue() : task.users->enqueue(); });
  }

  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    std::vector<std::pair<size_t, Owned<cl_event>>> events;
    execute(addresses, [&](Task& task) {
      if (task.own) events.emplace_back(task.node, task.own->enqueue_timed());
      if (task.users) node_costs[task.node].milliseconds += task.users->milliseconds_of_a_run();
    });
    for (const auto& [node, event] : events)
      node_costs[node].milliseconds += milliseconds_of(device_, event.get());
  }

  int64_t memory_bytes() const override { return memory_.bytes(); }
  NodeWork work_of(size_t node) const override { return {schedule_.methods[node]}; }

 private:
  // It has one of the two kernels.
  struct Task {
    explicit Task(size_t index) : node(index) {}

    size_t node;
    std::optional<BoundKernel> own;
    std::optional<UserKernel> users;
  };

  size_t bytes_of(const Transfer& transfer) const {
    const DeviceTensor& tensor = schedule_.tensors[transfer.tensor];
    return tensor.count * size_of(tensor.type);
  }

  void upload(Addresses addresses) {
    for (size_t i = 0; i < indices_.size(); ++i) {
      const Transfer& upload = schedule_.uploads[i];
      const void* data = addresses[upload.value];
      if (upload.gather != nullptr) {
        with_context(
            [&] { return describe(*upload.gather); },
            [&] { narrow_indices(graph_, *upload.gather, static_cast<const int64_t*>(data), indices_[i]); });
        data = indices_[i].data();
      }
      device_.check(device_.cl().clEnqueueWriteBuffer(queue_, memory_.buffer(upload.tensor), CL_FALSE, 0,
                                                      bytes_of(upload), data, 0, nullptr, nullptr),
                    "take an input");
    }
  }

  // Gives the event of the last transfer, or null.
  Owned<cl_event> download(Addresses addresses) {
    cl_event last = nullptr;
    for (const Transfer& download : schedule_.downloads) {
      device_.check(
          device_.cl().clEnqueueReadBuffer(queue_, memory_.buffer(download.tensor), CL_FALSE, 0,
                                           bytes_of(download), addresses[download.value], 0, nullptr,
                                           &download == &schedule_.downloads.back() ? &last : nullptr),
          "give an output");
    }
    return {last, device_.cl().clReleaseEvent};
  }

  template <typename Enqueue>
  void execute(Addresses addresses, const Enqueue& enqueue) {
    const Library& cl = device_.cl();
    Owned<cl_event> last(nullptr, nullptr);
    try {
      upload(addresses);
      for (Task& task : tasks_)
        with_context([&] { return describe(nodes_[task.node]); }, [&] { enqueue(task); });
      last = download(addresses);
    } catch (...) {
      // What is queued must not touch the caller's memory after the call.
      cl.clFinish(queue_);
      throw;
    }
    device_.check(cl.clFinish(queue_), "finish the run");
    if (last == nullptr) return;
    // A command that a lost device dropped is finished too, with an error as its status.
    cl_int status = CL_COMPLETE;
    device_.check(
        cl.clGetEventInfo(last.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status, nullptr),
        "finish the run");
    device_.check(std::min(status, CL_COMPLETE), "finish the run");
  }

  Device& device_;
  cl_command_queue queue_;
  const Graph& graph_;
  std::span<const Node> nodes_;
  Schedule schedule_;
  Memory memory_;
  std::deque<Task> tasks_;
  std::vector<std::vector<int32_t>> indices_;  // For each upload.
};

}  // namespace

std::unique_ptr<Executable> load(Device& device, cl_command_queue queue, const Subgraph& subgraph,
                                 Schedule schedule) {
  return std::make_unique<LoadedSchedule>(device, queue, subgraph, std::move(schedule));
}

}  // namespace staffa::opencl
