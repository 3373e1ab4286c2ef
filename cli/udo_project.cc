#include "udo_project.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "console.h"

namespace staffa::cli {
namespace {

using Fields = std::map<std::string, std::string>;

const std::map<std::string, std::string_view>& templates() {
  static const std::map<std::string, std::string_view> kTemplates = {
#include "udo_project.inc"
  };
  return kTemplates;
}

// What is put in is never searched again.
std::string filled(const std::string& name, const Fields& fields) {
  std::string text;
  std::string_view rest = templates().at(name + ".in");
  for (size_t start = 0; (start = rest.find('@')) != std::string_view::npos;) {
    const size_t end = rest.find('@', start + 1);
    text += fmt::format("{}{}", rest.substr(0, start),
                        fields.at(std::string(rest.substr(start + 1, end - start - 1))));
    rest.remove_prefix(end + 1);
  }
  return text + std::string(rest);
}

// It becomes part of the names of functions, folders and libraries.
std::string identifier(const Json& name) {
  const auto& text = name.get_ref<const std::string&>();
  const auto is_allowed = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) != 0 ||
      !std::ranges::all_of(text, is_allowed)) {
    fail("the name {} must be letters, digits and underscores, and not start with a digit", in_quotes(text));
  }
  return text;
}

std::string c_literal(const std::string& text) {
  std::string literal;
  for (const unsigned char c : text) {
    literal += c < 0x80 && (std::isalnum(c) != 0 || c == '_') ? std::string(1, static_cast<char>(c))
                                                              : fmt::format("\\{:03o}", c);
  }
  return '"' + literal + '"';
}

std::string cmake_escaped(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped += (c == '\\' || c == '"' || c == '$' ? "\\" : "") + std::string(1, c);
  return escaped;
}

// A key that is null counts as missing.
Json entry_of(const Json& object, const char* key, const Json& fallback = {}) {
  return object.contains(key) && !object[key].is_null() ? object[key] : fallback;
}

bool is_set(const Json& tensor, const char* flag) { return entry_of(tensor, flag) == true; }

std::string type_on(const Json& tensor, const char* core) {
  return entry_of(entry_of(tensor, "per_core_data_types"), core, entry_of(tensor, "data_type", ""));
}

// Calibration and the comparison both need the CPU's kernel.
std::vector<std::string> cores_of(const Json& entry) {
  const Json listed = entry_of(entry, "core_types", {"GPU", "DSP"});
  std::vector<std::string> cores = {"cpu"};
  if (std::ranges::count(listed, "GPU") > 0) cores.emplace_back("gpu");
  if (std::ranges::count(listed, "DSP") > 0) cores.emplace_back("dsp");
  return cores;
}

void describe_tensors(const Json& tensors, const std::string& count_field, const std::string& key,
                      Fields& fields) {
  std::string marks;
  bool repeats = false;
  for (const Json& tensor : tensors) {
    if (is_set(tensor, "static")) continue;
    const std::string type = type_on(tensor, "DSP");
    marks += type.empty() || type.starts_with("FIXED") || type == "UINT_8" || type == "UINT_16" ? 'q' : '-';
    repeats = repeats || is_set(tensor, "repeated");
  }
  fields["CODED_" + key] = marks;
  fields["WRONG_" + key] = fmt::format("node->{} {} {}", count_field, repeats ? "<" : "!=", marks.size());
}

std::string test_case_for(const Json& entry) {
  std::vector<std::string> runtimes = cores_of(entry);
  std::ranges::transform(runtimes, runtimes.begin(), c_literal);
  bool is_coarse = false;
  std::string shape = "{2, 5, 6, 7}";
  for (const char* list : {"inputs", "outputs"}) {
    for (const Json& tensor : entry[list]) {
      for (const std::string& type : {type_on(tensor, "CPU"), type_on(tensor, "DSP")})
        is_coarse = is_coarse || type == "FIXED_4" || type.starts_with("INT") || type == "UINT_32";
      if (entry_of(tensor, "tensor_layout") == "NDHWC") shape = "{2, 5, 3, 4, 7}";
    }
  }
  std::vector<std::string> inputs;
  for (const Json& tensor : entry["inputs"])
    inputs.push_back(is_set(tensor, "static") ? "{{5}, {1, 2, 3, 4, 5}}" : "{" + shape + "}");
  std::vector<std::string> attributes;
  for (const auto& [list, example] :
       {std::pair("scalar_params", "int64_t{1}"), {"tensor_params", "std::vector<float>{1, 2, 3, 4, 5}"}}) {
    for (const Json& parameter : entry_of(entry, list)) {
      if (!entry_of(parameter, "default_value").is_null()) continue;
      attributes.push_back(
          fmt::format("{{{}, {}}}", c_literal(parameter["name"]),
                      entry_of(parameter, "data_type") == "STRING" ? R"(std::string("text"))" : example));
    }
  }
  // Codes of 8 bits reach about 45 dB on the test's numbers. Those of 4, and whole numbers, reach 13.
  return fmt::format(
      "      {{.type = {},\n       .runtimes = {{{}}},\n       .inputs = {{{}}},\n       .output_count = "
      "{},\n       .attributes = {{{}}},\n       .least_decibels = {}}},\n",
      c_literal(entry["type"]), fmt::join(runtimes, ", "), fmt::join(inputs, ", "), entry["outputs"].size(),
      fmt::join(attributes, ", "), is_coarse ? 10 : 35);
}

}  // namespace

ProjectFiles make_udo_project(const Json& package, const std::filesystem::path& prefix) {
  ProjectFiles files = {{"config.json", Json{{"UdoPackage_0", package}}.dump(2) + "\n"}};
  Fields fields = {{"PACKAGE", identifier(package["UDO_PACKAGE_NAME"])},
                   {"PREFIX", cmake_escaped(prefix.generic_string())}};
  for (const Json& entry : package["Operators"]) {
    const std::string type = fields["TYPE"] = identifier(entry["type"]);
    if (type == "build" || type == "support")
      fail("an operator cannot be named {}, which is one of the project's folders", in_quotes(type));
    fields["TYPES"] += (fields["TYPES"].empty() ? "" : " ") + type;
    fields["CASES"] += test_case_for(entry);
    describe_tensors(entry["inputs"], "numOfInputs", "INPUTS", fields);
    describe_tensors(entry["outputs"], "numOfOutputs", "OUTPUTS", fields);
    std::vector<std::string> names = cores_of(entry);
    names.emplace_back("rules");
    for (const std::string& name : names)
      files[fmt::format("{}/{}.c", type, name)] = filled(fmt::format("operator/{}.c", name), fields);
  }
  for (const std::string name : {"CMakeLists.txt", "README.md", "test_cases.cc"})
    files[name] = filled(name, fields);
  for (const auto& [name, text] : templates()) {
    if (name.starts_with("support/") || name == "build.sh") files[name] = text;
  }
  return files;
}

}  // namespace staffa::cli
