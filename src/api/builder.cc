#include "api/boundary.h"
#include "api/handles.h"
#include "formats/onnx/import.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_builder {
  onnx::SourceModel model;
  udo::Catalog user_operators;
};

namespace {

onnx::SourceGraph& graph_of(staffa_builder* builder) { return required(builder, "builder").model.graph; }

onnx::SourcePort to_port(const char* name, staffa_type type, size_t rank, const int64_t* shape) {
  if (rank == STAFFA_UNKNOWN_RANK) return {text(name, "name"), {to_type(type)}, std::nullopt};
  std::vector<Dimension> dimensions;
  for (const int64_t size : array(shape, rank, "shape"))
    dimensions.push_back({std::max(size, Dimension::kUnknown)});
  return {text(name, "name"), {to_type(type)}, std::move(dimensions)};
}

Tensor copy_tensor(const staffa_tensor* tensor) {
  const TensorView view = to_view(tensor);
  Binding binding;
  binding.set(view);
  if (!binding.has_memory()) fail(Status::kInvalidArgument, "'data' is null");
  const auto size = static_cast<size_t>(byte_count(view.type, binding.shape()));
  return {view.type, binding.shape(), SharedBytes::copy_of({binding.read(false), size})};
}

template <typename MakeValue>
staffa_status set_attribute(staffa_builder* builder, const char* name, const MakeValue& make_value) {
  return guarded([&] {
    std::vector<onnx::SourceNode>& nodes = graph_of(builder).nodes;
    if (nodes.empty()) fail(Status::kInvalidArgument, "add a node before setting its attributes");
    nodes.back().attributes.set(text(name, "name"), make_value());
  });
}

template <typename T>
std::vector<T> copy_list(const T* values, size_t count) {
  const std::span<const T> items = array(values, count, "values");
  return {items.begin(), items.end()};
}

}  // namespace

staffa_status staffa_builder_create(int64_t opset, staffa_builder** builder) {
  return guarded([&] {
    staffa_builder*& made = result(builder, "builder");
    made = new staffa_builder{{.opset = opset}};
  });
}

void staffa_builder_release(staffa_builder* builder) { delete builder; }

staffa_status staffa_builder_add_input(staffa_builder* builder, const char* name, staffa_type type,
                                       size_t rank, const int64_t* shape) {
  return guarded([&] { graph_of(builder).inputs.push_back(to_port(name, type, rank, shape)); });
}

staffa_status staffa_builder_declare(staffa_builder* builder, const char* name, staffa_type type, size_t rank,
                                     const int64_t* shape) {
  return guarded([&] { graph_of(builder).declared[text(name, "name")] = to_port(name, type, rank, shape); });
}

staffa_status staffa_builder_add_udo_library(staffa_builder* builder, const char* path) {
  return guarded([&] { required(builder, "builder").user_operators.add_library(text(path, "path")); });
}

staffa_status staffa_builder_add_udo_config(staffa_builder* builder, const char* json) {
  return guarded([&] { required(builder, "builder").user_operators.add_config(text(json, "json")); });
}

staffa_status staffa_builder_add_constant(staffa_builder* builder, const char* name,
                                          const staffa_tensor* tensor) {
  return guarded([&] {
    if (!graph_of(builder)
             .initializers.emplace(text(name, "name"), onnx::OrRefusal<Tensor>{copy_tensor(tensor)})
             .second) {
      fail(Status::kInvalidArgument, "there is already a constant ", quote(name));
    }
  });
}

staffa_status staffa_builder_add_output(staffa_builder* builder, const char* name) {
  return guarded([&] { graph_of(builder).outputs.push_back({.name = text(name, "name")}); });
}

staffa_status staffa_builder_add_node(staffa_builder* builder, const staffa_node* node) {
  return guarded([&] {
    const staffa_node given = read_struct(&required(node, "node"));
    onnx::SourceNode made{.name = given.name != nullptr ? given.name : "",
                          .domain = given.domain != nullptr ? given.domain : ""};
    made.op_type = text(given.op_type, "op_type");
    made.inputs = texts(given.inputs, given.input_count, "inputs");
    made.outputs = texts(given.outputs, given.output_count, "outputs");
    graph_of(builder).nodes.push_back(std::move(made));
  });
}

staffa_status staffa_builder_set_int(staffa_builder* builder, const char* name, int64_t value) {
  return set_attribute(builder, name, [&] { return value; });
}

staffa_status staffa_builder_set_float(staffa_builder* builder, const char* name, float value) {
  return set_attribute(builder, name, [&] { return value; });
}

staffa_status staffa_builder_set_string(staffa_builder* builder, const char* name, const char* value) {
  return set_attribute(builder, name, [&] { return text(value, "value"); });
}

staffa_status staffa_builder_set_ints(staffa_builder* builder, const char* name, const int64_t* values,
                                      size_t count) {
  return set_attribute(builder, name, [&] { return copy_list(values, count); });
}

staffa_status staffa_builder_set_floats(staffa_builder* builder, const char* name, const float* values,
                                        size_t count) {
  return set_attribute(builder, name, [&] { return copy_list(values, count); });
}

staffa_status staffa_builder_set_tensor(staffa_builder* builder, const char* name,
                                        const staffa_tensor* value) {
  return set_attribute(builder, name, [&] { return copy_tensor(value); });
}

staffa_status staffa_builder_finish(const staffa_builder* builder, staffa_model** model) {
  return guarded([&] {
    staffa_model*& made = result(model, "model");
    const staffa_builder& built = required(builder, "builder");
    made = new staffa_model(Model(onnx::import_model(built.model, {}, built.user_operators)));
  });
}
