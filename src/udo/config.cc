#include "udo/config.h"

#include "base/json.h"

namespace staffa::udo {
namespace {

using Json = nlohmann::ordered_json;

template <typename... Pieces>
void expect(bool condition, const Pieces&... pieces) {
  if (!condition) fail(Status::kInvalidArgument, pieces...);
}

// Null for a key that is missing.
const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  expect(object.is_object(), "it must be an object, in braces");
  return object.contains(key) ? object[key] : kNull;
}

std::string text_at(const Json& object, const char* key, const char* fallback = nullptr) {
  const Json& item = member(object, key);
  if (item.is_null() && fallback != nullptr) return fallback;
  expect(item.is_string(), "'", key, item.is_null() ? "' is missing" : "' must be text");
  return item;
}

bool flag_at(const Json& object, const char* key) {
  const Json& item = member(object, key);
  expect(item.is_null() || item.is_boolean(), "'", key, "' must be true or false");
  return item.is_boolean() && item.get<bool>();
}

// Null counts as an empty one.
const Json& list_at(const Json& object, const char* key) {
  const Json& item = member(object, key);
  expect(item.is_null() || item.is_array(), "'", key, "' must be a list, in brackets");
  return item;
}

// A misspelt key would otherwise change what a kernel is given, silently.
void check_keys(const Json& object, const std::string& known) {
  expect(object.is_object(), "it must be an object, in braces");
  const std::vector<std::string> keys = split(known, ' ');
  for (const auto& entry : object.items()) {
    expect(std::ranges::count(keys, entry.key()) > 0, "the key ", quote(entry.key()),
           " is not known; the keys are ", join(keys, ", "));
  }
}

Core core_named(const Json& name) {
  const auto* core = std::ranges::find_if(kCores, [&](Core one) { return name == core_name(one); });
  expect(core != kCores.end(), "a core is CPU, GPU or DSP, not ", name.dump());
  return *core;
}

double number_in(const Json& item) {
  expect(item.is_number() || item.is_boolean(), "'default_value' must hold numbers, not ", item.dump());
  return item.is_boolean() ? static_cast<double>(item.get<bool>()) : item.get<double>();
}

void flatten(const Json& item, std::span<const int64_t> shape, std::vector<double>& numbers) {
  if (shape.empty()) return numbers.push_back(number_in(item));
  expect(item.is_array() && std::ssize(item) == shape[0], "the lists in 'default_value' differ in length");
  for (const Json& inner : item) flatten(inner, shape.subspan(1), numbers);
}

// Numbers are kept as doubles, which hold every type of the interface exactly.
Setting read_default(const Json& item, SnpeUdo_ParamType_t kind) {
  if (kind == SNPE_UDO_PARAMTYPE_STRING) {
    expect(item.is_string(), "'default_value' must be text");
    return item.get<std::string>();
  }
  Shape shape;
  for (const Json* level = &item; level != nullptr && level->is_array();
       level = level->empty() ? nullptr : &level->front()) {
    shape.push_back(std::ssize(*level));
  }
  expect(shape.empty() || kind == SNPE_UDO_PARAMTYPE_TENSOR, "'default_value' must be one number");
  std::vector<double> numbers;
  flatten(item, shape, numbers);
  return Tensor::from(Type::kFloat64, shape, std::move(numbers));
}

void read_types(const Json& entry, bool is_activation, Declaration& declared) {
  const std::string shared = text_at(entry, "data_type", "");
  if (shared == "STRING") {
    expect(!is_activation && !declared.is_static, "only a parameter can be a STRING");
    declared.kind = SNPE_UDO_PARAMTYPE_STRING;
  } else if (!shared.empty()) {
    const DataType type = type_named(shared);
    declared.types.types.fill(type);
    // SNPE's CPU kernels take float32 whatever this key says.
    if (is_activation && (fixed_bits(type) > 0 || is_float(storage_of(type))))
      declared.types[Core::kCpu] = SNPE_UDO_DATATYPE_FLOAT_32;
  }
  const Json& per_core = member(entry, "per_core_data_types");
  expect(per_core.is_null() || per_core.is_object(), "'per_core_data_types' must be an object, in braces");
  for (const auto& item : per_core.items())
    declared.types[core_named(item.key())] = type_named(text_at(per_core, item.key().c_str()));
}

Declaration read_declaration(const Json& entry, const std::string& list) {
  check_keys(entry,
             "name data_type per_core_data_types tensor_layout static default_value repeated resizable "
             "quantization_mode");
  const std::string quantization = text_at(entry, "quantization_mode", "TF");
  if (quantization != "TF" && quantization != "NONE") {
    fail(Status::kUnsupported, "the quantisation ", quote(quantization),
         " is not defined by the interface; use TF");
  }
  Declaration declared{
      .name = text_at(entry, "name", ""),
      .kind = list == "scalar_params" ? SNPE_UDO_PARAMTYPE_SCALAR : SNPE_UDO_PARAMTYPE_TENSOR,
      .layout = layout_named(text_at(entry, "tensor_layout", "NHWC")),
      .is_static = list == "inputs" && flag_at(entry, "static"),
      .is_repeated = flag_at(entry, "repeated"),
      .is_resizable = flag_at(entry, "resizable")};
  const bool is_activation = !list.ends_with("_params") && !declared.is_static;
  expect(is_activation || !declared.name.empty(), "'name' is missing");
  expect(is_activation || !declared.is_repeated, "a parameter or a static input cannot be repeated");
  expect(list == "outputs" || !declared.is_resizable, "only an output can be resizable");
  read_types(entry, is_activation, declared);
  if (const Json& item = member(entry, "default_value"); !item.is_null())
    declared.fallback = read_default(item, declared.kind);
  return declared;
}

void read_list(const Json& entry, const std::string& list, Definition& definition) {
  size_t index = 0;
  for (const Json& item : list_at(entry, list.c_str())) {
    const Declaration declared = with_context([&] { return concat(list, "[", index, "]"); },
                                              [&] { return read_declaration(item, list); });
    ++index;
    if (list == "inputs" || list == "outputs")
      (list == "inputs" ? definition.inputs : definition.outputs).push_back(declared);
    if (!declared.is_static && !list.ends_with("_params")) continue;
    expect(std::ranges::count(definition.parameters, declared.name, &Declaration::name) == 0,
           "two parameters are named ", quote(declared.name));
    definition.parameters.push_back(declared);
  }
}

void read_operator(const Json& entry, Definition& definition) {
  check_keys(entry, "type inputs outputs scalar_params tensor_params core_types dsp_arch_types");
  for (const Json& core : list_at(entry, "core_types")) core_named(core);
  for (const auto& item : entry.items()) {
    if (item.key().ends_with("puts") || item.key().ends_with("_params"))
      read_list(entry, item.key(), definition);
  }
  expect(!std::ranges::all_of(definition.inputs, &Declaration::is_static) && !definition.outputs.empty(),
         "it needs an output, and an input that is not static");
}

void read_package(const Json& package, std::vector<Definition>& definitions) {
  const std::string name = text_at(package, "UDO_PACKAGE_NAME");
  expect(!list_at(package, "Operators").empty(), "'Operators' is missing or empty");
  for (const Json& entry : package["Operators"]) {
    Definition definition{.package = name, .type = text_at(entry, "type"), .is_configured = true};
    with_context([&] { return "operator " + quote(definition.type); },
                 [&] {
                   expect(std::ranges::count(definitions, definition.type, &Definition::type) == 0,
                          "it is given twice");
                   read_operator(entry, definition);
                 });
    definitions.push_back(std::move(definition));
  }
}

}  // namespace

std::vector<Definition> read_config(std::string_view json) {
  const size_t start = json.find_first_not_of(" \t\r\n");
  expect(start == std::string_view::npos || json[start] != '<', "it is XML; Staffa reads the JSON form");
  const Json file = parse_json<Json>(json);
  expect(file.is_object() && !file.empty() && !file.contains("Operators"),
         R"(it must hold packages, as in {"UdoPackage_0": {"UDO_PACKAGE_NAME": ..., "Operators": [...]}})");
  std::vector<Definition> definitions;
  for (const auto& entry : file.items()) {
    with_context([&] { return quote(entry.key()); }, [&] { read_package(entry.value(), definitions); });
  }
  return definitions;
}

}  // namespace staffa::udo
