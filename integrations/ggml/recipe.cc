#include "recipe.h"

namespace staffa::ggml {

Model Recipe::build() const {
  constexpr int64_t kOpset = 24;
  const auto name_of = [](Value value) { return value == kLeftOut ? "" : "value " + std::to_string(value); };
  Builder builder(kOpset);
  for (Value value = 0; value < steps.size(); ++value) {
    const Step& step = steps[value];
    if (step.op == Step::kInput) {
      builder.input(name_of(value), step.type, step.shape);
    } else if (step.op == Step::kOnes) {
      builder.constant(name_of(value), tensor(std::vector<float>(step.shape[0], 1), step.shape));
    } else {
      std::vector<std::string> inputs;
      inputs.reserve(step.inputs.size());
      for (const Value input : step.inputs) inputs.push_back(name_of(input));
      std::map<std::string, Builder::Attribute> attributes;
      for (const auto& [name, setting] : step.attributes)
        attributes[name] = std::visit([](const auto& held) { return Builder::Attribute(held); }, setting);
      const size_t dot = step.op.find('.');
      const std::string domain(dot == std::string_view::npos ? "" : step.op.substr(0, dot));
      builder.node(std::string(step.op.substr(dot + 1)), inputs, {name_of(value)}, attributes, domain);
    }
  }
  for (const Value value : outputs) builder.output(name_of(value));
  return builder.finish();
}

}  // namespace staffa::ggml
