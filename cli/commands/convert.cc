#include "model_flags.h"
#include "model_output.h"

namespace staffa::cli {

void convert(const Options& options) {
  check_destination(options);
  save_model(open_model(options), options, Json::object());
}

}  // namespace staffa::cli
