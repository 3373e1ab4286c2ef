#include "embedded.h"

#include <algorithm>

namespace staffa::ort {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDomain = "com.microsoft";
constexpr std::string_view kBufferTypeNote = "buffer_type=";

template <typename T>
T attribute_of(Ort::ConstNode node, const char* name, T fallback) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    Ort::ThrowOnError(attribute.GetValue(fallback));
  return fallback;
}

// A model may name only a file within its own folder.
fs::path context_file(const std::string& name, const fs::path& onnx_path) {
  if (onnx_path.empty()) {
    fail(STAFFA_INVALID_ARGUMENT, "its model is in the file '", name,
         "', so give the ONNX model's path, or set ep.context_file_path");
  }
  const fs::path folder = fs::weakly_canonical(fs::absolute(onnx_path).parent_path());
  const fs::path relative = path_from(name).lexically_normal();
  if (name.find('\0') != std::string::npos || relative.empty() || relative.has_root_path() ||
      *relative.begin() == "..") {
    fail(STAFFA_INVALID_MODEL, "the file '", name, "' is not within the ONNX model's folder");
  }
  return folder / relative;
}

std::vector<std::string> names_in(const std::vector<Ort::ConstValueInfo>& tensors) {
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), [](Ort::ConstValueInfo tensor) { return tensor.GetName(); });
  return names;
}

// As in SNPE, an output may be any of the model's tensors.
Model open_dlc(std::span<const std::byte> bytes, OpenOptions opening,
               const std::vector<std::string>& outputs) {
  Model model = Model::open(bytes, opening);
  const auto is_own = [&](const std::string& name) {
    return std::ranges::count(model.outputs(), name, &staffa_port::name) > 0;
  };
  if (std::ranges::all_of(outputs, is_own)) return model;
  opening.outputs = outputs;
  return Model::open(bytes, opening);
}

}  // namespace

bool holds_a_model(Ort::ConstNode node) {
  const std::string op = node.GetOperatorType();
  return node.GetDomain() == kDomain &&
         (op == "Snpe" ||
          (op == "EPContext" && attribute_of<std::string>(node, "source", "") == kProviderName));
}

Model open_embedded(Ort::ConstNode node, const fs::path& onnx_path, const Options& options) try {
  const bool is_snpe = node.GetOperatorType() == "Snpe";
  const auto contents = attribute_of<std::string>(node, is_snpe ? "DLC" : "ep_cache_context", "");
  const OpenOptions opening{.udo_libraries = options.udo_libraries};
  if (is_snpe) return open_dlc(std::as_bytes(std::span(contents)), opening, names_in(node.GetOutputs()));
  if (attribute_of<int64_t>(node, "embed_mode", 1) != 0)
    return Model::open(std::as_bytes(std::span(contents)), opening);
  return Model::open(text_of(context_file(contents, onnx_path.empty() ? options.context_path : onnx_path)),
                     opening);
} catch (const Exception& error) {
  fail(error.status(), "node '", node.GetName(), "' (", node.GetOperatorType(), "): ", error.what());
}

std::string written_buffer_type(Ort::ConstNode node) {
  const auto notes = attribute_of<std::string>(node, "notes", "");
  return notes.starts_with(kBufferTypeNote) ? notes.substr(kBufferTypeNote.size()) : "";
}

Ort::Node make_context_node(const Model& model, Ort::ConstNode fused, const fs::path& onnx_path,
                            const Options& options, const std::string& buffer_type) {
  const fs::path beside = options.context_path.empty() ? onnx_path : options.context_path;
  const int64_t embeds = options.embeds_context || beside.empty() ? 1 : 0;
  const std::string contents =
      embeds != 0 ? model.bytes() : concat(text_of(beside.stem()), "_", fused.GetName(), ".stf");
  if (embeds == 0) model.save(text_of(beside.parent_path() / path_from(contents)));
  if (contents.size() > INT32_MAX)
    fail(STAFFA_UNSUPPORTED, "an ONNX file holds at most 2 GiB; set ep.context_embed_mode to 0");

  std::vector<Ort::OpAttr> attributes;
  attributes.emplace_back("embed_mode", &embeds, 1, ORT_OP_ATTR_INT);
  const auto add_text = [&](const char* name, std::string_view text) {
    attributes.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };  // NOLINT(bugprone-suspicious-stringview-data-usage)
  add_text("ep_cache_context", contents);
  add_text("source", kProviderName);
  add_text("ep_sdk_version", staffa_version());
  add_text("notes", concat(kBufferTypeNote, buffer_type));
  add_text("partition_name", fused.GetName());
  return {"EPContext", kDomain, fused.GetName(), names_in(fused.GetInputs()), names_in(fused.GetOutputs()),
          attributes};
}

}  // namespace staffa::ort
