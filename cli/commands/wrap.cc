// Writes an ONNX file of one EPContext node that holds the model, for the plug-in of ONNX Runtime.
#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>

#include "console.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "model_output.h"
#include "report.h"

namespace staffa::cli {
namespace {

using Message = protozero::pbf_writer;

// The numbers of the fields in onnx.proto.
enum ModelField : uint8_t {
  kIrVersion = 1,
  kProducerName = 2,
  kProducerVersion = 3,
  kGraph = 7,
  kOpsetImport = 8,
  kMetadata = 14
};
enum GraphField : uint8_t { kNode = 1, kGraphName = 2, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField : uint8_t {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDomain = 7
};
enum AttributeField : uint8_t { kAttributeName = 1, kString = 4, kAttributeType = 20 };
enum ValueField : uint8_t { kValueName = 1, kValueType = 2 };
enum TypeField : uint8_t { kTensorType = 1 };
enum TensorTypeField : uint8_t { kElementType = 1, kShape = 2 };
enum ShapeField : uint8_t { kDimension = 1 };
enum DimensionField : uint8_t { kSize = 1, kSizeName = 2 };
enum PairField : uint8_t { kFirst = 1, kSecond = 2 };
constexpr int kStringAttribute = 3;
constexpr const char* kMicrosoft = "com.microsoft";

std::string encode_shape(const staffa_port& port) {
  std::string bytes;
  Message shape(bytes);
  for (int axis = 0; axis < port.rank; ++axis) {
    std::string size;
    if (port.shape[axis] >= 0) {
      Message(size).add_int64(kSize, port.shape[axis]);
    } else if (*port.dimension_names[axis] != '\0') {
      Message(size).add_string(kSizeName, port.dimension_names[axis]);
    }
    // A nested writer would drop an empty message.
    shape.add_message(kDimension, size);
  }
  return bytes;
}

void add_port(Message& graph, GraphField field, const staffa_port& port) {
  Message value(graph, field);
  value.add_string(kValueName, port.name);
  Message type(value, kValueType);
  Message tensor_type(type, kTensorType);
  tensor_type.add_int32(kElementType, port.type);
  if (port.rank >= 0) tensor_type.add_message(kShape, encode_shape(port));
}

void add_context_node(Message& graph, const Model& model, const std::string& buffer_type) {
  Message node(graph, kNode);
  for (const staffa_port* port : model.inputs()) node.add_string(kNodeInput, port->name);
  for (const staffa_port* port : model.outputs()) node.add_string(kNodeOutput, port->name);
  node.add_string(kNodeName, "staffa");
  node.add_string(kOpType, "EPContext");
  node.add_string(kDomain, kMicrosoft);
  const auto add_text = [&](const char* name, const std::string& text) {
    // Protobuf's limit, less room for the rest.
    if (text.size() > INT32_MAX - (1 << 20))
      fail("the model has {}, and an ONNX file holds at most 2 GiB", bytes_text(text.size()));
    Message attribute(node, kAttribute);
    attribute.add_string(kAttributeName, name);
    attribute.add_bytes(kString, text);
    attribute.add_int32(kAttributeType, kStringAttribute);
  };
  add_text("source", "StaffaExecutionProvider");
  add_text("ep_sdk_version", staffa_version());
  add_text("notes", "buffer_type=" + buffer_type);
  add_text("ep_cache_context", model.bytes());
}

// The model's own, and what a caller needs to prepare pictures, and to make and read codes.
void add_metadata(Message& file, const Model& model, const Session& session) {
  std::map<std::string, std::string> entries;
  for (const staffa_metadata* entry : std::span(model.info().metadata, model.info().metadata_count))
    entries[entry->key].assign(entry->value, entry->value_size);
  for (const Ports ports : {session.inputs(), session.outputs()}) {
    for (const staffa_port* port : ports) {
      const auto add = [&](std::string_view key, const auto& value) {
        entries[fmt::format("staffa.{}.{}", key, port->name)] = fmt::format("{}", value);
      };
      if (port->encoding != nullptr && port->encoding->count == 1) {
        add("scale", port->encoding->scales[0]);
        add("zero_point", port->encoding->zero_points[0]);
      }
      if (const staffa_preparation* stated = port->preparation) {
        add("mean", fmt::format("{}", fmt::join(stated->mean, " ")));
        add("std", fmt::format("{}", fmt::join(stated->deviation, " ")));
        add("channels", stated->bgr != 0 ? "bgr" : "rgb");
        add("layout", kLayoutNames[stated->layout - STAFFA_LAYOUT_NCHW]);
        add("fit", kFitNames[stated->fit]);
        add("fill", stated->letterbox_fill);
      }
    }
  }
  for (const auto& [key, value] : entries) {
    Message entry(file, kMetadata);
    entry.add_string(kFirst, key);
    entry.add_string(kSecond, value);
  }
}

// The session gives the ports in the chosen buffer type.
std::string encode_wrapper(const Model& model, const Session& session, const std::string& buffer_type) {
  std::string bytes;
  Message file(bytes);
  file.add_int64(kIrVersion, 8);
  file.add_string(kProducerName, "staffa");
  file.add_string(kProducerVersion, staffa_version());
  for (const auto& [domain, version] : {std::pair{"", 17}, std::pair{kMicrosoft, 1}}) {
    Message opset(file, kOpsetImport);
    opset.add_string(kFirst, domain);
    opset.add_int64(kSecond, version);
  }
  add_metadata(file, model, session);
  {
    Message graph(file, kGraph);
    graph.add_string(kGraphName, "staffa");
    for (const staffa_port* port : session.inputs()) add_port(graph, kGraphInput, *port);
    for (const staffa_port* port : session.outputs()) add_port(graph, kGraphOutput, *port);
    add_context_node(graph, model, buffer_type);
  }
  return bytes;
}

}  // namespace

void wrap(const Options& options) {
  check_destination(options);
  const Model model = open_model(options);
  if (!model.states().empty()) fail("an ONNX node has no state, so wrap the model without its states");
  for (const staffa_port* output : model.outputs()) {
    for (const staffa_port* input : model.inputs()) {
      if (std::string_view(input->name) == output->name) {
        fail("{} is an input and an output, which one ONNX node cannot have; leave it out with --outputs",
             in_quotes(input->name));
      }
    }
  }
  const std::string bytes = encode_wrapper(model, open_session(model, options), options.buffer_type);
  stop_if_interrupted();
  write_result(options.destination, bytes);
  if (options.json) return print_json({{"output", options.destination}, {"bytes", bytes.size()}});
  fmt::print("Wrote {}: {}\n", printable(options.destination), bytes_text(bytes.size()));
}

}  // namespace staffa::cli
