#include "backends/opencl/opencl_backend.h"

#include <algorithm>
#include <bit>

#include "backends/opencl/conv_weights.h"
#include "backends/opencl/loaded_schedule.h"
#include "backends/opencl/rules.h"
#include "backends/opencl/state_buffer.h"
#include "base/choices.h"
#include "base/system.h"
#include "ops/fused_attention.h"

namespace staffa {
namespace {

using opencl::Precision;

// Kernels count places in 32 bits, and may reach a little past a tensor.
constexpr int64_t kMostElements = int64_t{1} << 30;

// A CPU stands in for an Adreno, whose waves have 64 or 128 work-items.
int wave_of(opencl::Device& device) {
  const opencl::DeviceTraits& traits = device.traits();
  const size_t wave = traits.is_cpu ? 64 : std::clamp<size_t>(device.wave(), 32, 128);
  return static_cast<int>(std::bit_floor(std::min({wave, traits.group_items, traits.group_sides[0]})));
}

opencl::Target target_for(opencl::Device& opened, Precision precision) {
  const opencl::DeviceTraits& device = opened.traits();
  if (precision == Precision::kHalf && !device.has_half_arithmetic) {
    fail(Status::kUnavailable, "the OpenCL device ", quote(device.name),
         " has no half arithmetic (cl_khr_fp16); use gpu, which computes in float32");
  }
  const std::string usual = device.is_cpu ? "wide" : (device.image_texels > 0 ? "images" : "buffers");
  const std::string style = environment_variable("STAFFA_GPU_KERNELS").value_or(usual);
  if (style == "wide") {
    return {.precision = precision,
            .lanes = std::max(opencl::widest_dividing(device.float_lanes, 16), 4),
            .is_serial = true};
  }
  if (style != "images" && style != "buffers") {
    fail(Status::kInvalidArgument, "STAFFA_GPU_KERNELS is ", quote(style),
         "; it can be images, buffers or wide");
  }
  if (style == "images" && device.image_texels == 0) {
    fail(Status::kUnavailable, "the OpenCL device ", quote(device.name),
         " has no images; unset STAFFA_GPU_KERNELS");
  }
  return {.precision = precision,
          .image_texels = style == "images" ? device.image_texels : 0,
          .image_sides = style == "images" ? device.image_sides : opencl::Range(),
          .row_alignment = device.row_alignment,
          .wave = wave_of(opened),
          // A CPU runs these kernels only to test or to count them.
          .is_tuned = !device.is_cpu};
}

}  // namespace

OpenClBackend::OpenClBackend(WeightStore& store, Precision precision,
                             const std::filesystem::path& cache_folder, Priority priority,
                             opencl::Power power)
    : Backend(store),
      driver_(new Driver{opencl::Device::acquire(cache_folder, priority, power)}),
      target_(target_for(*driver_->device, precision)) {
  target_.halves_everywhere =
      choose<bool>("STAFFA_GPU_HALVES", environment_variable("STAFFA_GPU_HALVES").value_or("safe"),
                   {{"safe", false}, {"all", true}});
}

// A loaded subgraph, which goes over to float32 for good once halves have failed to hold a run's values.
class OpenClBackend::Widening : public Executable {
 public:
  Widening(const OpenClBackend& backend, Subgraph subgraph)
      : driver_(*backend.driver_),
        store_(backend.weights),
        state_(backend.state),
        subgraph_(std::move(subgraph)),
        target_(backend.target_) {
    load();
  }

  void restore() override {
    opencl::Library::require_own_process();
    if (loaded_ == nullptr) load();
  }
  void run(Addresses addresses, Cost& cost) override {
    cost.gpu_reruns += run_until_right(addresses, {});
    cost.gpu_copied_bytes += loaded_->copied_bytes();
  }
  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    run_until_right(addresses, node_costs);
  }
  int64_t memory_bytes() const override { return loaded_ != nullptr ? loaded_->memory_bytes() : 0; }
  NodeWork work_of(size_t node) const override {
    return loaded_ != nullptr ? loaded_->work_of(node) : NodeWork();
  }
  bool may_run_twice() const override {
    return target_.precision == Precision::kHalfStorage && loaded_->has_halves();
  }

 private:
  void load() {
    loaded_ = nullptr;
    loaded_ = bind_to_process(std::make_unique<opencl::LoadedSchedule>(
        driver_.device, driver_.queue.get(), store_, subgraph_,
        opencl::Builder(subgraph_, target_, store_).build(), state_));
  }

  // Gives the number of extra runs.
  int run_until_right(Addresses addresses, std::span<Cost> node_costs) {
    const auto [overflow, underflow] = loaded_->run(addresses, node_costs);
    if (target_.precision == Precision::kHalfStorage && (overflow != nullptr || underflow != nullptr)) {
      target_.precision = Precision::kFloat;
      load();
      return 1 + run_until_right(addresses, node_costs);
    }
    if (overflow == nullptr) return 0;
    fail(Status::kUnsupported, describe(*overflow), ": a value overflows a half, which ends at 65504. ",
         target_.precision == Precision::kHalf
             ? "Use gpu, which then goes over to float32"
             : "A user-defined operator gets only halves on the GPU, so run it on the CPU");
  }

  const Driver& driver_;
  WeightStore& store_;
  const StateBinding& state_;
  Subgraph subgraph_;
  opencl::Target target_;
  ProcessBound<opencl::LoadedSchedule> loaded_;
};

std::vector<std::string> OpenClBackend::notes() const {
  std::vector<std::string> notes;
  if (driver_->device->traits().is_cpu) {
    notes.push_back(concat("the OpenCL device ", quote(driver_->device->traits().name),
                           " is no GPU, so the times on gpu are not a GPU's"));
  }
  if (driver_->device->cache().trouble()) notes.push_back(*driver_->device->cache().trouble());
  return notes;
}

bool OpenClBackend::widens(const Graph& graph, const Node& node, const Value& codes) const {
  return opencl::reads_bytes(graph, node, codes);
}

Verdict OpenClBackend::judge(const Graph& graph, const Node& node) const {
  const Operator& op = operator_of(node);
  if (!op.is_alias && opencl::find_rule(node) == nullptr)
    return {Verdict::kRefuses, "the GPU has no kernel for it"};
  if (std::optional<std::string> objection = opencl::why_not_indexed(graph, node))
    return {Verdict::kRefuses, *objection};
  const bool holds_places =
      graph.output(node).type == Type::kInt64 && opencl::searched_length(graph, node.outputs[0]);
  const auto* blocks = node.parameters.find<BlockMatMulParameters>();
  const Value widened{.shape = blocks != nullptr ? Shape{blocks->rows, blocks->depth} : Shape()};
  std::vector<const Value*> tensors = {&graph.output(node), &widened};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool is_read_by_host =
        op.is_size_input(i) || opencl::index_input(node) == i || (blocks != nullptr && i > 0);
    const bool is_length = node.op == Op::kFusedAttention && i == AttentionShape::kLength;
    if (node.has_input(i) && !is_read_by_host && !is_length) tensors.push_back(&graph.input(node, i));
  }
  for (const Value* value : tensors) {
    if (value->type != Type::kFloat32 && value->type != Type::kBool &&
        !(holds_places && (op.is_alias || value == tensors[0]))) {
      return {Verdict::kRefuses,
              concat("it computes in ", value->type, ", and the GPU has only floats and bools")};
    }
    if (element_count(value->shape) > kMostElements ||
        value->bytes() >= driver_->device->traits().buffer_bytes) {
      return {Verdict::kRefuses,
              concat("a tensor of ", value->bytes(), " bytes is too large for the device")};
    }
    if (value->bytes() == 0 && !writes_nothing(graph, node) && node.op != Op::kConcat)
      return {Verdict::kRefuses, "it has an empty input"};
  }
  return {};
}

std::unique_ptr<StateMemory> OpenClBackend::make_state(int64_t bytes) {
  opencl::Library::require_own_process();
  return std::make_unique<opencl::StateBuffer>(*driver_->device, driver_->queue.get(), bytes);
}

std::unique_ptr<Executable> OpenClBackend::compile(const Subgraph& subgraph) {
  opencl::Library::require_own_process();
  return std::make_unique<Widening>(*this, subgraph);
}

}  // namespace staffa
