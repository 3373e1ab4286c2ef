// A network that is ready to run. It serves one thread at a time.
#pragma once

#include <deque>

#include "DlSystem/DlOptional.hpp"
#include "DlSystem/DlVersion.hpp"
#include "DlSystem/String.hpp"
#include "DlSystem/TensorMap.hpp"
#include "DlSystem/UserBufferMap.hpp"
#include "staffa-zdl/port.hpp"

namespace zdl {
namespace SNPE {

class SNPE {
  using Names = DlSystem::Optional<DlSystem::StringList>;
  using Shape = DlSystem::Optional<DlSystem::TensorShape>;

 public:
  explicit SNPE(detail::Owned<staffa_session> session) : session_(std::move(session)) {
    for (size_t i = 0; i < info().input_count; ++i) add_port(*info().inputs[i], inputs_, input_names_);
    for (size_t i = 0; i < info().output_count; ++i) add_port(*info().outputs[i], outputs_, output_names_);
  }

  Names getInputTensorNames() const { return Names(&input_names_); }
  Names getOutputTensorNames() const { return Names(&output_names_); }

  // Without a name, of the first input.
  Shape getInputDimensions() const { return getInputDimensions(input_names_.at(0)); }
  Shape getInputDimensions(const char* name) const {
    detail::Port* port = find(inputs_, name);
    return Shape(port != nullptr ? &port->shape : nullptr);
  }

  DlSystem::Optional<DlSystem::IBufferAttributes*> getInputOutputBufferAttributes(const char* name) const {
    detail::Port* port = find(inputs_, name);
    if (port == nullptr) port = find(outputs_, name);
    return DlSystem::Optional<DlSystem::IBufferAttributes*>(port != nullptr ? &port->attributes : nullptr);
  }

  DlSystem::String getModelVersion() const {
    const staffa_metadata* version = detail::find_metadata(info(), "dlc.model-version");
    return DlSystem::String(version != nullptr ? version->value : "N/A");
  }

  bool execute(const DlSystem::ITensor* input, DlSystem::TensorMap& outputs) {
    if (inputs_.size() != 1) {
      return detail::fail("the network has " + std::to_string(inputs_.size()) +
                          " inputs; pass them in a TensorMap");
    }
    return inputs_[0].bind_input(input) && run_into(outputs);
  }

  // A tensor that the application put into `outputs` is filled. The others are the network's, until its next
  // run.
  bool execute(const DlSystem::TensorMap& inputs, DlSystem::TensorMap& outputs) {
    for (detail::Port& port : inputs_) {
      if (!port.bind_input(inputs.getTensor(port.name()))) return false;
    }
    return run_into(outputs);
  }

  // An output may be left without a buffer.
  bool execute(const DlSystem::UserBufferMap& inputs, const DlSystem::UserBufferMap& outputs) {
    for (const char* name : outputs.getUserBufferNames()) {
      if (find(outputs_, name) == nullptr) return false;
    }
    for (detail::Port& port : inputs_) {
      if (!port.bind_input(inputs.getUserBuffer(port.name()))) return false;
    }
    for (detail::Port& port : outputs_) {
      if (!port.bind_output(outputs.getUserBuffer(port.name()))) return false;
    }
    if (!detail::succeeds(staffa_session_run(session_.get()))) return false;
    for (detail::Port& port : outputs_) {
      DlSystem::IUserBuffer* buffer = outputs.getUserBuffer(port.name());
      if (buffer != nullptr && !port.collect(*buffer)) return false;
    }
    return true;
  }

 private:
  const staffa_model_info& info() const { return *staffa_session_get_info(session_.get()); }

  void add_port(const staffa_port& port, std::deque<detail::Port>& ports, DlSystem::StringList& names) {
    ports.emplace_back(session_.get(), port, ports.size());
    names.append(port.name);
  }

  static detail::Port* find(std::deque<detail::Port>& ports, const char* name) {
    for (detail::Port& port : ports) {
      if (name != nullptr && std::strcmp(port.name(), name) == 0) return &port;
    }
    detail::fail(std::string("the network has no input or output '") + (name != nullptr ? name : "") +
                 "' for that");
    return nullptr;
  }

  bool run_into(DlSystem::TensorMap& outputs) {
    for (detail::Port& port : outputs_) {
      if (!port.bind_output(nullptr)) return false;
    }
    if (!detail::succeeds(staffa_session_run(session_.get()))) return false;
    for (detail::Port& port : outputs_) {
      DlSystem::ITensor* result = port.collect();
      DlSystem::ITensor* given = outputs.getTensor(port.name());
      if (result == nullptr) return false;
      if (given == nullptr) outputs.add(port.name(), result);
      if (given == nullptr || given == result) continue;
      if (given->getSize() != result->getSize()) {
        return port.refuse("it has " + std::to_string(result->getSize()) + " elements, not " +
                           std::to_string(given->getSize()));
      }
      std::copy(result->cbegin(), result->cend(), given->begin());
    }
    return true;
  }

  detail::Owned<staffa_session> session_;
  // An Optional lends these out.
  mutable std::deque<detail::Port> inputs_;
  mutable std::deque<detail::Port> outputs_;
  mutable DlSystem::StringList input_names_;
  mutable DlSystem::StringList output_names_;
};

}  // namespace SNPE
}  // namespace zdl
