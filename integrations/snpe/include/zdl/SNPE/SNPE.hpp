// A network that is ready to run. It serves one thread at a time.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_SNPE_HPP
#define STAFFA_SNPE_SNPE_HPP

#include "DiagLog/IDiagLog.hpp"
#include "DlSystem/DlOptional.hpp"
#include "DlSystem/DlVersion.hpp"
#include "DlSystem/String.hpp"
#include "DlSystem/TensorMap.hpp"
#include "DlSystem/UserBufferMap.hpp"
#include "DlSystem/UserMemoryMap.hpp"
#include "staffa-zdl/port.hpp"

namespace zdl {
namespace SNPE {

class SNPE {
  using Names = DlSystem::Optional<DlSystem::StringList>;
  using Shape = DlSystem::Optional<DlSystem::TensorShape>;

 public:
  // `layers` are those that were chosen as outputs.
  SNPE(detail::Owned<staffa_model> model, detail::Owned<staffa_session> session, DlSystem::StringList layers,
       DiagLog::IDiagLog log)
      : model_(std::move(model)),
        session_(std::move(session)),
        layer_names_(std::move(layers)),
        log_(std::move(log)) {
    for (size_t i = 0; i < info().input_count; ++i) add_port(*info().inputs[i], inputs_, input_names_);
    for (size_t i = 0; i < info().output_count; ++i) add_port(*info().outputs[i], outputs_, output_names_);
  }
  ~SNPE() {  // NOLINT(bugprone-exception-escape): only for want of memory for the log's text.
    log_.times_.release = detail::time_of([&] { session_.reset(); });
    log_.stop();
  }

  Names getInputTensorNames() const { return Names::lent(&input_names_); }
  Names getOutputTensorNames() const { return Names::lent(&output_names_); }

  // The layers that were chosen, or else the one that writes each output.
  Names getOutputLayerNames() const {
    if (layer_names_.size() > 0) return Names::lent(&layer_names_);
    const staffa_report* report = nullptr;
    if (!detail::succeeds(detail::library().session_describe(session_.get(), &report))) return Names();
    for (const char* tensor : output_names_) layer_names_.append(writer_of(tensor, *report));
    return Names::lent(&layer_names_);
  }
  // Empty on failure.
  DlSystem::StringList getOutputTensorNamesByLayerName(const char* layer) const {
    DlSystem::StringList tensors;
    detail::add_layer_outputs(model_.get(), layer, tensors);
    return tensors;
  }

  // Without a name, of the first input.
  Shape getInputDimensions() const { return getInputDimensions(input_names_.at(0)); }
  Shape getInputDimensions(const char* name) const {
    detail::Port* port = find(inputs_, name);
    if (port == nullptr) refuse_name("input", name);
    return Shape::lent(port != nullptr ? &(port->lent_shape = port->shape) : nullptr);
  }

  DlSystem::Optional<DlSystem::IBufferAttributes*> getInputOutputBufferAttributes(const char* name) const {
    detail::Port* port = find(inputs_, name);
    if (port == nullptr) port = find(outputs_, name);
    if (port == nullptr) refuse_name("input or output", name);
    return DlSystem::Optional<DlSystem::IBufferAttributes*>::lent(port != nullptr ? &port->attributes
                                                                                  : nullptr);
  }

  DlSystem::Optional<DiagLog::IDiagLog*> getDiagLogInterface() { return &log_; }

  DlSystem::String getModelVersion() const {
    const staffa_metadata* version = detail::find_metadata(info(), "dlc.model-version");
    return DlSystem::String(version != nullptr ? version->value : "N/A");
  }

  bool execute(const DlSystem::ITensor* input, DlSystem::TensorMap& outputs) {
    if (inputs_.size() != 1) {
      return detail::fail(
          detail::Code::SNPE_DLSYSTEM_WRONG_NUMBER_INPUT_BUFFERS,
          "the network has " + std::to_string(inputs_.size()) + " inputs; pass them in a TensorMap");
    }
    return log_.record([&] { return inputs_[0].bind_input(input) && run_into(outputs); });
  }

  // A tensor that the application put into `outputs` is filled. The others are the network's, until its next
  // run.
  bool execute(const DlSystem::TensorMap& inputs, DlSystem::TensorMap& outputs) {
    return log_.record([&] { return bind_inputs(inputs) && run_into(outputs); });
  }

  // An output may be left without a buffer.
  bool execute(const DlSystem::UserBufferMap& inputs, const DlSystem::UserBufferMap& outputs) {
    for (const char* name : outputs.names()) {
      if (find(outputs_, name) == nullptr) return refuse_name("output", name);
    }
    return log_.record([&] { return bind_inputs(inputs) && run_into(outputs); });
  }

  // These check the names. A user buffer works the same whether or not its memory is registered.
  bool registerMemoryMappedBuffers(const DlSystem::UserMemoryMap& memory) {
    return has_ports(memory.names());
  }
  bool deregisterMemoryMappedBuffers(const DlSystem::StringList& names) { return has_ports(names); }
  bool registerIonBuffers(const DlSystem::UserMemoryMap& memory) { return has_ports(memory.names()); }
  bool deregisterIonBuffers(const DlSystem::StringList& names) { return has_ports(names); }

 private:
  const staffa_model_info& info() const { return *detail::library().session_get_info(session_.get()); }

  void add_port(const staffa_port& port, std::deque<detail::Port>& ports, DlSystem::StringList& names) {
    ports.emplace_back(session_.get(), port, ports.size());
    names.append(port.name);
  }

  static detail::Port* find(std::deque<detail::Port>& ports, const char* name) {
    for (detail::Port& port : ports) {
      if (name != nullptr && std::strcmp(port.name(), name) == 0) return &port;
    }
    return nullptr;
  }

  static bool refuse_name(const std::string& role, const char* name) {
    return detail::fail(detail::Code::SNPE_DLSYSTEM_NAME_NOT_FOUND,
                        "the network has no " + role + " '" + (name != nullptr ? name : "") + "'");
  }

  bool has_ports(const DlSystem::StringList& names) const {
    return std::all_of(names.begin(), names.end(),
                       [&](const char* name) { return !!getInputOutputBufferAttributes(name); });
  }

  // A tensor that no layer of the source model writes stands for its layer.
  const char* writer_of(const char* tensor, const staffa_report& report) const {
    for (size_t i = 0; i < report.node_count; ++i) {
      if (report.nodes[i]->is_conversion != 0) continue;
      const char* layer = report.nodes[i]->name;
      const char* written = nullptr;
      for (size_t index = 0;
           detail::library().model_get_layer_output(model_.get(), layer, index, &written) == STAFFA_OK &&
           written != nullptr;
           ++index) {
        if (std::strcmp(written, tensor) == 0) return layer;
      }
    }
    return tensor;
  }

  template <typename Map>
  bool bind_inputs(const Map& inputs) {
    for (detail::Port& port : inputs_) {
      if (!port.bind_input(inputs.item(port.name()))) return false;
    }
    return true;
  }

  bool run_into(const DlSystem::UserBufferMap& outputs) {
    for (detail::Port& port : outputs_) {
      if (!port.bind_output(outputs.getUserBuffer(port.name()))) return false;
    }
    if (!log_.run_session()) return false;
    for (detail::Port& port : outputs_) {
      DlSystem::IUserBuffer* buffer = outputs.getUserBuffer(port.name());
      if (buffer != nullptr && !port.collect(*buffer)) return false;
    }
    return true;
  }

  bool run_into(DlSystem::TensorMap& outputs) {
    for (detail::Port& port : outputs_) {
      if (!port.bind_output(nullptr)) return false;
    }
    if (!log_.run_session()) return false;
    for (detail::Port& port : outputs_) {
      DlSystem::ITensor* result = port.collect();
      DlSystem::ITensor* given = outputs.getTensor(port.name());
      if (result == nullptr) return false;
      if (given == nullptr) outputs.add(port.name(), result);
      if (given == nullptr || given == result) continue;
      if (given->getSize() != result->getSize()) {
        return port.refuse("it has " + std::to_string(result->getSize()) + " elements, not " +
                               std::to_string(given->getSize()),
                           detail::Code::SNPE_DLSYSTEM_SIZE_MISMATCH);
      }
      std::copy(result->cbegin(), result->cend(), given->begin());
    }
    return true;
  }

  detail::Owned<staffa_model> model_;
  detail::Owned<staffa_session> session_;
  // An Optional lends these out.
  mutable std::deque<detail::Port> inputs_;
  mutable std::deque<detail::Port> outputs_;
  mutable DlSystem::StringList input_names_;
  mutable DlSystem::StringList output_names_;
  mutable DlSystem::StringList layer_names_;
  DiagLog::IDiagLog log_;
};

}  // namespace SNPE
}  // namespace zdl

#endif
