#include "model_output.h"

#include "console.h"
#include "files/result_folder.h"

namespace staffa::cli {

void check_destination(const Options& options) {
  for (const auto& inputs :
       {{options.model, options.quantization.encodings}, options.udo_libraries, options.udo_configs})
    check_result_path(options.destination_flag, options.destination, inputs);
  const std::filesystem::path folder = std::filesystem::path(options.destination).parent_path();
  std::error_code ignored;
  if (!folder.empty() && !std::filesystem::is_directory(folder, ignored)) {
    fail("cannot write {}: there is no folder {}", in_quotes(options.destination),
         in_quotes(folder.string()));
  }
}

void save_model(const Model& model, const Options& options, const Json& details, std::string_view headline) {
  stop_if_interrupted();
  check_destination(options);
  model.save(options.destination);
  const uintmax_t bytes = std::filesystem::file_size(options.destination);
  if (options.json) {
    Json result = {{"output", options.destination}, {"bytes", bytes}, {"nodes", model.info().node_count}};
    result.update(details);
    return print_json(result);
  }
  if (!headline.empty()) fmt::print("{}\n", headline);
  fmt::print("Wrote {}: {}, {}\n", printable(options.destination), count_of(model.info().node_count, "node"),
             bytes_text(bytes));
}

}  // namespace staffa::cli
