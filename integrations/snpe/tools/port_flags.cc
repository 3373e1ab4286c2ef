#include "port_flags.h"

#include <algorithm>

#include "model_flags.h"

namespace staffa::snpe {

std::map<std::string, std::vector<int64_t>> new_input_shapes(const Arguments& arguments) {
  const auto names = arguments.uses("input_name");
  const auto sizes = arguments.uses("input_dimensions");
  if (names.size() != sizes.size()) fail<UsageError>("--input_name and --input_dimensions come in pairs");
  std::map<std::string, std::vector<int64_t>> shapes;
  for (size_t i = 0; i < names.size(); ++i) shapes[names[i][0]] = sizes_in("input_dimensions", sizes[i][0]);
  return shapes;
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

std::vector<std::string> chosen_outputs(const Arguments& arguments, const InputList* list,
                                        const Options& options) {
  std::vector<std::string> names;
  const auto add = [&](const std::vector<std::string>& tensors) {
    for (const std::string& tensor : tensors) add_once(names, tensor);
  };
  add(arguments.list("set_output_tensors"));
  if (list != nullptr) add(list->output_tensors);
  const bool list_names_layers = list != nullptr && !list->output_layers.empty();
  if (!list_names_layers && !arguments.has("set_output_layers")) return names;

  const Model model = open_model(options);
  for (const std::string& layer : arguments.list("set_output_layers")) add(model.layer_outputs(layer));
  if (!list_names_layers) return names;
  for (const std::string& layer : list->output_layers)
    with_context(list->output_lines[0], [&] { add(model.layer_outputs(layer)); });
  return names;
}

}  // namespace staffa::snpe
