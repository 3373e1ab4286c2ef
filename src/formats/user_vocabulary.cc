#include "formats/user_vocabulary.h"

namespace staffa {
namespace {

void list_operand(Fields& f, const std::string& key, udo::Operand& operand) {
  const auto& types = operand.types.types;
  Ints row = {operand.index,       operand.layout,      types[0], types[1], types[2], operand.shape_input,
              operand.is_declared, operand.sizes_output};
  f(key, row, Presence::kRequired);
  require(row.size() == 8, "the attribute ", quote(key), " is damaged");
  operand = {row[0],
             udo::layout_numbered(row[1]),
             {{udo::type_numbered(row[2]), udo::type_numbered(row[3]), udo::type_numbered(row[4])}},
             row[5],
             row[6] != 0,
             row[7]};
}

void list_parameter(Fields& f, const std::string& key, udo::Parameter& parameter) {
  list_operand(f, key, parameter.source);
  f(key + ".name", parameter.name, Presence::kRequired);
  int64_t kind = parameter.kind;
  f(key + ".kind", kind, Presence::kRequired);
  require(kind >= SNPE_UDO_PARAMTYPE_SCALAR && kind <= SNPE_UDO_PARAMTYPE_TENSOR, "the attribute ",
          quote(key), " is damaged");
  parameter.kind = static_cast<SnpeUdo_ParamType_t>(kind);
  const auto list_value = [&]<typename T>(std::optional<T> value) {
    if (parameter.value) value = std::get<T>(*parameter.value);
    f(key + ".value", value);
    if (value) parameter.value = *value;
  };
  kind == SNPE_UDO_PARAMTYPE_STRING ? list_value(std::optional<std::string>())
                                    : list_value(std::optional<Tensor>());
  f.check(parameter.value || kind == SNPE_UDO_PARAMTYPE_TENSOR, "the attribute ", quote(key),
          " has no value");
}

// The entries are numbered from 0.
template <typename T>
void list_each(Fields& f, std::string_view prefix, std::vector<T>& entries,
               void (*list)(Fields&, const std::string&, T&)) {
  while (f.finds(concat(prefix, entries.size()))) entries.emplace_back();
  for (size_t i = 0; i < entries.size(); ++i) list(f, concat(prefix, i), entries[i]);
}

}  // namespace

void list_signature(Fields& fields, udo::Signature& signature) {
  fields("package", signature.package, Presence::kRequired);
  fields("type", signature.type, Presence::kRequired);
  fields("ignored", signature.ignored);
  list_each(fields, "input.", signature.inputs, list_operand);
  list_each(fields, "output.", signature.outputs, list_operand);
  list_each(fields, "parameter.", signature.parameters, list_parameter);
}

}  // namespace staffa
