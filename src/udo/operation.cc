#include "udo/operation.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace staffa::udo {

Operation::Operation(std::shared_ptr<const Call> call, void* infrastructure, std::span<void* const> handles)
    : call_(std::move(call)), library_(call_->package->implementation_for(*call_)), structs_(*call_) {
  auto handle = handles.begin();
  for (const auto tensors : {structs_.inputs(), structs_.outputs()}) {
    for (SnpeUdo_TensorParam_t& tensor : tensors) {
      tensor.tensorData = tensor.layout != SNPE_UDO_LAYOUT_NULL ? *handle : nullptr;
      ++handle;
    }
  }
  for (const Form& output : call_->outputs) largest_.push_back(output.dimensions(call_->core));

  const SnpeUdo_OpDefinition_t& node = structs_.definition();
  const auto lock = lock_libraries();
  try {
    SnpeUdo_OpFactory_t factory = nullptr;
    invoke("SnpeUdo_createOpFactory", library_.create_factory, node.udoCoreType, infrastructure,
           node.operationType, node.numOfStaticParams, node.staticParams, &factory);
    factory_ = factory;
    SnpeUdo_Operation_t operation = nullptr;
    invoke("SnpeUdo_createOperation", library_.create_operation, factory, nullptr, node.numOfInputs,
           node.inputs, node.numOfOutputs, node.outputs, &operation);
    operation_ = operation;
  } catch (const Error& error) {
    release_all();
    fail(error.status(), call_->label(), ": ", error.what());
  }
}

void Operation::release_all() noexcept {
  const auto lock = lock_libraries();
  if (operation_) release(library_.release_operation, *operation_);
  if (factory_) release(library_.release_factory, *factory_);
}

void Operation::execute() {
  const std::span<SnpeUdo_TensorParam_t> outputs = structs_.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) std::ranges::copy(largest_[i], outputs[i].currDimensions);
  with_context([&] { return call_->label(); },
               [&] {
                 invoke("SnpeUdo_executeOp", library_.execute, *operation_, true, 0U, nullptr);
                 for (size_t i = 0; i < outputs.size(); ++i) {
                   int64_t used = 1;
                   for (const uint32_t size : std::span(outputs[i].currDimensions, largest_[i].size()))
                     used = checked_mul(used, size);
                   if (!call_->outputs[i].is_absent()) check_used_size(call_->outputs[i], i, used);
                 }
               });
}

void Operation::copy_sizes(size_t output, int32_t* sizes) {
  const size_t rank = call_->outputs[output].shape.size();
  std::copy_n(structs_.outputs()[output].currDimensions, rank, sizes);
}

}  // namespace staffa::udo
