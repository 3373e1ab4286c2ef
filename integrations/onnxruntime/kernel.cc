#include "kernel.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace staffa::ort {
namespace {

// -1 while a size is open.
int64_t count_of(std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) return -1;
  return static_cast<int64_t>(
      std::reduce(shape.begin(), shape.end(), uint64_t{1}, std::multiplies<uint64_t>()));
}

void check_type(const HostTensor& tensor, const staffa_port& port, const std::string& label,
                const std::string& buffer_type) {
  if (tensor.type == port.type || (tensor.type == STAFFA_FLOAT32 && port.encoding != nullptr)) return;
  fail(STAFFA_INVALID_ARGUMENT, label, " is ",
       tensor.type != 0 ? staffa_type_name(tensor.type) : "of an unknown type", " in the ONNX graph and ",
       staffa_type_name(port.type), " in the model, and buffer_type is ", buffer_type,
       ". uint8 needs TF8 or UINT8, and uint16 needs TF16");
}

}  // namespace

bool passes_codes(const Model& model, Ort::ConstNode fused) {
  const auto has_codes = [](const std::vector<Ort::ConstValueInfo>& tensors, Ports ports) {
    return std::ranges::any_of(tensors, [&](Ort::ConstValueInfo source) {
      const HostTensor tensor = HostTensor::of(source);
      const auto port = std::ranges::find(ports, tensor.name, &staffa_port::name);
      return port != ports.end() && (*port)->type == STAFFA_FLOAT32 &&
             (tensor.type == STAFFA_UINT8 || tensor.type == STAFFA_UINT16);
    });
  };
  return has_codes(fused.GetInputs(), model.inputs()) || has_codes(fused.GetOutputs(), model.outputs());
}

std::vector<Kernel::Link> Kernel::link(const std::vector<Ort::ConstValueInfo>& tensors, Ports ports,
                                       const std::string& kind, const std::string& buffer_type) {
  std::vector<Link> links;
  for (size_t place = 0; place < tensors.size(); ++place) {
    const HostTensor tensor = HostTensor::of(tensors[place]);
    const std::string label = concat(kind, " '", tensor.name, "'");
    const auto found = std::ranges::find(ports, tensor.name, &staffa_port::name);
    if (found == ports.end()) {
      std::string names;
      for (const staffa_port* port : ports) names += concat(names.empty() ? "'" : ", '", port->name, "'");
      fail(STAFFA_INVALID_MODEL, "the node has the ", label, ", but the model in it has only ", names);
    }
    const staffa_port& port = **found;
    check_type(tensor, port, label, buffer_type);
    Link& added = links.emplace_back(Link{place, static_cast<size_t>(found - ports.begin()), tensor.type});
    const std::vector<int64_t> own(port.shape, port.shape + std::max(port.rank, 0));
    if (port.rank < 0 || count_of(own) < 0) continue;
    added.own_shape = own;
    added.host_shape = tensor.shape && count_of(*tensor.shape) >= 0 ? *tensor.shape : own;
    if (count_of(added.host_shape) != count_of(own)) {
      fail(STAFFA_INVALID_MODEL, label, " has ", count_of(added.host_shape),
           " elements in the ONNX graph and ", count_of(own), " in the model");
    }
  }
  return links;
}

Kernel::Kernel(const Model& model, Ort::ConstNode fused, const SessionOptions& options)
    : OrtNodeComputeInfo{
          ORT_API_VERSION,
          [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) noexcept -> OrtStatus* {
            *state = nullptr;
            return nullptr;
          },
          [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) noexcept {
            return guarded([&] { static_cast<Kernel*>(self)->compute(Ort::KernelContext(context)); });
          },
          [](OrtNodeComputeInfo*, void*) noexcept {}},
      session_(model, options),
      inputs_(link(fused.GetInputs(), session_.inputs(), "input", options.buffer_type)),
      outputs_(link(fused.GetOutputs(), session_.outputs(), "output", options.buffer_type)) {
  for (size_t port = 0; port < model.inputs().size(); ++port) {
    if (std::ranges::count(inputs_, port, &Link::port) == 0)
      fail(STAFFA_INVALID_MODEL, "the node lacks its model's input '", model.inputs()[port]->name, "'");
  }
  for (const Link& output : outputs_) session_.bind_output(output.port, tensor(output.type, {}, nullptr, 0));
  if (!std::ranges::all_of(inputs_, [](const Link& input) { return input.own_shape.has_value(); })) return;
  for (const Link& input : inputs_)
    session_.bind_input(input.port, tensor(input.type, *input.own_shape, nullptr, 0));
  session_.prepare();
}

void Kernel::compute(Ort::KernelContext context) {
  const std::scoped_lock lock(mutex_);
  for (const Link& input : inputs_) {
    staffa_tensor view = view_of(context.GetInput(input.place), shape_);
    if (input.own_shape && shape_ == input.host_shape)
      view = tensor(view.type, *input.own_shape, view.data, view.byte_size);
    session_.bind_input(input.port, view);
  }
  for (const Link& output : outputs_) {
    if (!output.own_shape) continue;
    const staffa_tensor view = view_of(context.GetOutput(output.place, output.host_shape), shape_);
    session_.bind_output(output.port, tensor(view.type, *output.own_shape, view.data, view.byte_size));
  }
  session_.run();
  for (const Link& output : outputs_) {
    if (output.own_shape) continue;
    const staffa_tensor result = session_.output(output.port);
    void* memory = context.GetOutput(output.place, result.shape, result.rank).GetTensorMutableRawData();
    if (result.byte_size > 0) std::memcpy(memory, result.data, result.byte_size);
  }
}

}  // namespace staffa::ort
