#include "api/boundary.h"
#include "api/handles.h"

using namespace staffa;
using namespace staffa::c_api;

namespace {

Calibration to_calibration(const staffa_quantize_options& options) {
  if (options.bind_sample == nullptr) fail(Status::kInvalidArgument, "'bind_sample' is null");
  const auto name = [=](size_t index) {
    return "sample " + (options.sample_names != nullptr
                            ? quote(text(options.sample_names[index], "sample_names"))
                            : std::to_string(index));
  };
  const auto call = [](const auto& callback) {
    clear_last_error();
    const staffa_status status = callback();
    if (status == STAFFA_OK) return;
    const std::string error = staffa_last_error();
    fail(static_cast<Status>(status), error.empty() ? "stopped by the caller" : error);
  };
  return {.sample_count = options.sample_count,
          .bind_sample =
              [=](size_t index, Session& session) {
                staffa_session lent(session);
                with_context([&] { return name(index); },
                             [&] { call([&] { return options.bind_sample(options.user, index, &lent); }); });
              },
          .name_sample = name,
          .on_progress =
              [=](size_t done, size_t total) {
                if (options.on_progress != nullptr)
                  call([&] { return options.on_progress(options.user, done, total); });
              }};
}

QuantizeSettings to_settings(const staffa_quantize_options& options) {
  if (options.ranges < STAFFA_RANGES_LEAST_ERROR || options.ranges > STAFFA_RANGES_TF) {
    fail(Status::kInvalidArgument, options.ranges, " is no staffa_range_rule");
  }
  QuantizeSettings settings{.activation_bits = options.activation_bits,
                            .ranges = static_cast<RangeRule>(options.ranges),
                            .equalizes = options.no_equalization == 0,
                            .compensates_rounding = options.no_compensation == 0,
                            .corrects_bias = options.no_bias_correction == 0,
                            .threads = options.threads};
  if (options.target_sqnr != 0) settings.target_sqnr = options.target_sqnr;
  if (options.percentile != 0) settings.percentile = options.percentile;
  if (options.encodings != nullptr) settings.encodings = options.encodings;
  for (const staffa_output_target& target : array(options.targets, options.target_count, "targets"))
    settings.targets.emplace_back(text(target.pattern, "pattern"), target.sqnr);
  for (const staffa_tensor_precision& precision :
       array(options.precisions, options.precision_count, "precisions"))
    settings.precisions.emplace_back(text(precision.pattern, "pattern"), precision.bits);
  return settings;
}

}  // namespace

QuantizeInfo::QuantizeInfo(QuantizeReport report) : source_(std::move(report)) {
  for (const auto& result : source_.results) {
    results_.add({result.output.c_str(), result.tensor.c_str(), result.sqnr, result.target,
                  static_cast<staffa_output_part>(result.part)});
  }
  for (const auto& widened : source_.widened_weights)
    widened_weights_.add({widened.tensor.c_str(), widened.cost});
  for (const auto& stretch : source_.float_stretches) {
    float_stretches_.add(
        {stretch.first_node.c_str(), stretch.last_node.c_str(), stretch.nodes, stretch.reason.c_str()});
  }
  for (const auto& widened : source_.widened) widened_.add({widened.tensor.c_str(), widened.cost});
  for (const std::string& warning : source_.warnings) warnings_.push_back(warning.c_str());
  report_ = {.result_count = results_.size(),
             .results = results_.data(),
             .judged_samples = source_.judged_samples,
             .activation_count = source_.activations,
             .widened_count = widened_.size(),
             .widened = widened_.data(),
             .relative_cost = source_.relative_cost,
             .warning_count = warnings_.size(),
             .warnings = warnings_.data(),
             .verdict = source_.verdict.c_str(),
             .meets_target = source_.meets_target ? 1 : 0,
             .held_out_samples = source_.held_out_samples,
             .widened_weights_count = widened_weights_.size(),
             .widened_weights = widened_weights_.data(),
             .float_stretch_count = float_stretches_.size(),
             .float_stretches = float_stretches_.data()};
}

staffa_status staffa_model_quantize(const staffa_model* model, const staffa_quantize_options* options,
                                    staffa_model** quantized) {
  return guarded([&] {
    staffa_model*& made = result(quantized, "quantized");
    const staffa_quantize_options given = read_struct(&required(options, "options"));
    QuantizeReport report;
    auto owned = std::make_unique<staffa_model>(
        quantize(required(model, "model").model, to_calibration(given), to_settings(given), report));
    owned->quantize_info = std::make_unique<QuantizeInfo>(std::move(report));
    made = owned.release();
  });
}

const staffa_quantize_report* staffa_model_get_quantize_report(const staffa_model* model) {
  return model != nullptr && model->quantize_info != nullptr ? model->quantize_info->get() : nullptr;
}
