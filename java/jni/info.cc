#include "info.h"

#include <algorithm>

namespace staffa::jni {
namespace {

void add_encoding(Message& message, const staffa_encoding* encoding) {
  message.number(encoding != nullptr ? 1 : 0);
  if (encoding == nullptr) return;
  message.number(encoding->bits).number(encoding->is_signed).number(encoding->axis);
  message.number(encoding->block_size).number(static_cast<int64_t>(encoding->count));
  for (size_t i = 0; i < encoding->count; ++i)
    message.real(encoding->scales[i]).number(encoding->zero_points[i]);
}

void add_port(Message& message, const staffa_port& port) {
  message.text(port.name).number(port.type).number(port.rank >= 0 ? 1 : 0);
  message.numbers({port.shape, static_cast<size_t>(std::max(port.rank, 0))});
  add_encoding(message, port.encoding);
  add_encoding(message, port.stated_encoding);
  message.number(port.preparation != nullptr ? 1 : 0);
}

}  // namespace

Message ports_message(const staffa_model_info& info) {
  Message message;
  for (const Ports ports : {Ports(info.inputs, info.input_count), Ports(info.outputs, info.output_count)}) {
    message.number(static_cast<int64_t>(ports.size()));
    for (const staffa_port* port : ports) add_port(message, *port);
  }
  message.number(static_cast<int64_t>(info.state_count));
  for (const staffa_state* state : States(info.states, info.state_count)) add_port(message, *state->input);
  return message;
}

Message report_message(const staffa_report& report) {
  Message message;
  message.number(static_cast<int64_t>(report.node_count));
  for (const staffa_node_report* node : std::span(report.nodes, report.node_count)) {
    message.text(node->name).text(node->op).text(node->runtime != nullptr ? node->runtime : "");
    message.text(node->reason).real(static_cast<float>(node->milliseconds));
  }
  message.number(report.is_emulated).number(report.dsp_calls).number(report.dsp_copied_bytes);
  message.number(report.clipped_inputs);
  return message;
}

}  // namespace staffa::jni
