#include "backends/opencl/opencl_backend.h"

#include <algorithm>
#include <bit>

#include "backends/opencl/loaded_schedule.h"
#include "backends/opencl/rules.h"
#include "base/system.h"

namespace staffa {
namespace {

using opencl::Precision;

// Kernels count places in 32 bits, and may reach a little past a tensor.
constexpr int64_t kMostElements = int64_t{1} << 30;

opencl::Target target_for(const opencl::DeviceTraits& device, Precision precision) {
  if (precision == Precision::kHalf && !device.has_half_arithmetic) {
    fail(Status::kUnavailable, "the OpenCL device ", quote(device.name),
         " has no half arithmetic (cl_khr_fp16); use gpu, which stores halves and computes in float32");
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
  constexpr size_t kTeam = 32;
  return {.precision = precision,
          .image_texels = style == "images" ? device.image_texels : 0,
          .team = static_cast<int>(std::min({kTeam, device.group_items, device.group_sides[0]}))};
}

}  // namespace

OpenClBackend::OpenClBackend(Precision precision, const std::filesystem::path& cache_folder,
                             Priority priority)
    : device_(opencl::Device::acquire(cache_folder, priority)),
      target_(target_for(device_->traits(), precision)),
      queue_(device_->make_queue()) {}

std::vector<std::string> OpenClBackend::notes() const {
  std::vector<std::string> notes;
  if (device_->traits().is_cpu) {
    notes.push_back(concat("the OpenCL device ", quote(device_->traits().name),
                           " is no GPU, so the times on gpu are not a GPU's"));
  }
  if (device_->cache().trouble()) notes.push_back(*device_->cache().trouble());
  return notes;
}

std::optional<std::string> OpenClBackend::refusal(const Graph& graph, const Node& node) const {
  const Operator& op = operator_of(node);
  if (!op.is_alias && opencl::find_rule(node) == nullptr) return "the GPU has no kernel for it";
  std::vector<const Value*> tensors = {&graph.output(node)};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool is_indices = node.op == "Gather" && i == 1;
    if (node.has_input(i) && !op.is_size_input(i) && !is_indices) tensors.push_back(&graph.input(node, i));
  }
  for (const Value* value : tensors) {
    if (value->type != Type::kFloat32 && value->type != Type::kBool) {
      return concat("it computes in ", value->type, ", and the GPU has only floats and bools");
    }
    if (element_count(value->shape) > kMostElements || value->bytes() >= device_->traits().buffer_bytes) {
      return concat("a tensor of ", value->bytes(), " bytes is too large for the device");
    }
    if (value->bytes() == 0 && !writes_nothing(graph, node) && node.op != "Concat")
      return "it has an empty input";
  }
  return std::nullopt;
}

std::unique_ptr<Executable> OpenClBackend::compile(const Subgraph& subgraph) {
  return opencl::load(*device_, queue_.get(), subgraph, opencl::Builder(subgraph, target_).build());
}

}  // namespace staffa
