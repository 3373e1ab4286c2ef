#include "staffa_runner.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>

namespace staffa::mnn {
namespace {

using Shape = std::vector<int64_t>;

size_t value_named(const Piece& piece, std::string_view name) {
  return std::ranges::find(piece.values(), name, &Value::name) - piece.values().begin();
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Staffa's own, which may differ from MNN's by sizes of 1.
std::vector<Shape> agreed_output_shapes(const Model& model, const Piece& piece) {
  Model fixed(detail::create<staffa_model>(staffa_model_cut, model.get(), nullptr, 0));
  std::map<std::string, Shape> input_shapes;
  for (const staffa_port* port : fixed.inputs())
    input_shapes[port->name] = shape_of(*piece.values()[value_named(piece, port->name)].tensor);
  fixed.set_input_shapes(input_shapes);
  std::vector<Shape> shapes;
  for (const staffa_port* port : fixed.outputs()) {
    const Tensor& due = *piece.values()[value_named(piece, port->name)].tensor;
    const Shape& shape = shapes.emplace_back(port->shape, port->shape + std::max(port->rank, 0));
    if (port->rank < 0 || std::ranges::count(shape, -1) > 0)
      throw Exception(STAFFA_UNSUPPORTED, "in Staffa, the size of its result depends on the data");
    if (port->type != type_of(due) || without_ones(shape) != without_ones(shape_of(due)))
      throw Exception(STAFFA_UNSUPPORTED, "Staffa would give its result another type or shape than MNN does");
  }
  return shapes;
}

void say_once(const std::string& notes) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock lock(mutex);
  if (!notes.empty() && said.insert(notes).second) say(notes.substr(0, notes.find_last_not_of('\n') + 1));
}

staffa_tensor view_of(const Tensor& memory, const Shape& shape) {
  // Staffa takes null to mean that there is no memory.
  static std::byte nothing;
  const size_t bytes = plain_bytes(memory);
  return tensor(type_of(memory), shape, bytes > 0 ? memory.host : &nothing, bytes);
}

}  // namespace

Model open_piece(const Piece& piece) {
  const flatbuffers::DetachedBuffer net = piece.net(Piece::Reader::kStaffa);
  return Model::open(std::as_bytes(std::span(net.data(), net.size())));
}

void require_agreement(const Piece& piece) { agreed_output_shapes(open_piece(piece), piece); }

StaffaRunner::StaffaRunner(Model model, const SessionOptions& options)
    : model_(std::move(model)), options_(options), session_(model_, options) {
  say_once(session_.notes());
}

std::map<size_t, std::string> StaffaRunner::examine(const Piece& piece, bool is_whole_model) {
  const std::vector<Shape> output_shapes = agreed_output_shapes(model_, piece);
  const auto port_for = [&](const staffa_port& port, const Shape* shape) {
    const size_t index = value_named(piece, port.name);
    const Tensor* tensor = piece.values()[index].tensor;
    const bool is_rewritten = std::ranges::count(piece.values(), tensor, &Value::tensor) > 1;
    const bool is_packed = tensor->description().format == Format::kPacked;
    return Port{index, shape != nullptr ? *shape : shape_of(*tensor),
                is_packed || is_rewritten ? plain_tensor_like(*tensor) : nullptr};
  };
  inputs_.clear();
  outputs_.clear();
  dsp_calls_.reset();
  for (const staffa_port* port : session_.inputs()) {
    const Port& added = inputs_.emplace_back(port_for(*port, nullptr));
    session_.bind_input(inputs_.size() - 1, tensor(port->type, added.shape, nullptr, 0));
  }
  for (const staffa_port* port : session_.outputs()) {
    outputs_.push_back(port_for(*port, &output_shapes[outputs_.size()]));
    session_.bind_output(outputs_.size() - 1, tensor(port->type, {}, nullptr, 0));
  }

  std::map<std::string, size_t> by_name;
  for (size_t index = 0; index < piece.size(); ++index) by_name[piece.operator_name(index)] = index;
  std::map<size_t, std::string> refused;
  bool is_worth_a_call = is_whole_model;
  const staffa_report& report = session_.describe();
  for (const staffa_node_report* node : std::span(report.nodes, report.node_count)) {
    if (node->runtime != nullptr) {
      is_worth_a_call = is_worth_a_call || node->is_fixed_point != 0 || node->macs > 0 ||
                        !std::string_view(node->runtime).starts_with("dsp");
    } else if (node->is_conversion == 0 && node->is_deferred == 0) {
      if (!by_name.contains(node->name)) throw Exception(STAFFA_UNSUPPORTED, node->reason);
      refused.emplace(by_name[node->name], node->reason);
    }
  }
  if (!refused.empty() || is_worth_a_call) return refused;
  for (size_t index = 0; index < piece.size(); ++index) refused[index] = kNotWorthACall;
  return refused;
}

void StaffaRunner::bind_inputs(Session& session, const Piece& piece) {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Port& port = inputs_[index];
    const Tensor* given = piece.values()[port.value].tensor;
    if (given->host == nullptr && plain_bytes(*given) > 0)
      throw Exception(STAFFA_INVALID_ARGUMENT, "an input has no memory");
    if (port.plain) host().convert(given, port.plain.get());
    session.bind_input(index, view_of(port.plain ? *port.plain : *given, port.shape));
  }
}

void StaffaRunner::run(const Piece& piece) {
  bind_inputs(session_, piece);
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Port& port = outputs_[index];
    session_.bind_output(index,
                         view_of(port.plain ? *port.plain : *piece.values()[port.value].tensor, port.shape));
  }
  session_.run();
  for (const Port& port : outputs_) {
    if (port.plain) host().convert(port.plain.get(), piece.values()[port.value].tensor);
  }
  if (!dsp_calls_) dsp_calls_ = session_.describe().dsp_calls;
  dsp_calls_made += *dsp_calls_;
  ++pieces_run;
}

void StaffaRunner::compute(const Piece& piece, const Value& value) {
  SessionOptions options = options_;
  options.outputs = {value.name};
  Session session(model_, options);
  bind_inputs(session, piece);
  session.run();
  const staffa_tensor result = session.output(0);
  const OwnTensor plain = plain_tensor_like(*value.tensor);
  const size_t bytes = plain_bytes(*plain);
  // The reader widens MNN's int32 between layers.
  if (result.type == STAFFA_INT64 && type_of(*plain) == STAFFA_INT32 && result.byte_size == 2 * bytes) {
    std::ranges::copy(elements<int64_t>(result), static_cast<int32_t*>(plain->host));
  } else if (result.type == type_of(*plain) && result.byte_size == bytes) {
    std::memcpy(plain->host, result.data, bytes);
  } else {
    throw Exception(STAFFA_UNSUPPORTED, "Staffa holds it with another type or size");
  }
  host().convert(plain.get(), value.tensor);
}

}  // namespace staffa::mnn
