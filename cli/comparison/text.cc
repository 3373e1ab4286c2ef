#include "comparison/text.h"

#include "console.h"

namespace staffa::cli {

std::string sqnr_text(double sqnr) {
  return std::isfinite(sqnr) ? fmt::format("{:.1f}", sqnr) : (sqnr > 0 ? "same" : "no match");
}

std::string range_text(const LayerSide& side) {
  return side.low > side.high ? "" : fmt::format("{:.3g} to {:.3g}", side.low, side.high);
}

std::string placement_text(const LayerSide& side) {
  return fmt::format("{}, {} bits", side.runtime, side.bits);
}

std::string cost_text(const LayerSide& side) {
  if (side.packets > 0) return count_of(side.packets, "packet");
  return side.milliseconds > 0 ? fmt::format("{:.3f} ms", side.milliseconds) : "";
}

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string share_text(const Comparison& comparison, const ComparedLayer& layer) {
  if (!layer.cause) return "";
  const Cause& cause = comparison.causes[*layer.cause];
  return percent_text(cause.share) + (cause.size() > 1 ? fmt::format(" for {}", cause.size()) : "");
}

std::string cause_text(const Comparison& comparison, const Cause& cause) {
  const std::string& first = comparison.layers[cause.begin].name;
  return cause.size() == 1 ? first : first + " to " + comparison.layers[cause.end - 1].name;
}

std::string operator_text(const Comparison& comparison, const Cause& cause) {
  return cause.size() == 1 ? comparison.layers[cause.begin].op : count_of(cause.size(), "layer");
}

std::string harm_text(const Comparison& comparison, const Cause& cause) {
  const size_t part = Comparison::most_harmed(cause);
  return comparison.parts[part].label() + ": " + percent_text(cause.part_shares[part]);
}

std::string agreement_text(const Comparison& comparison, const ComparedOutput& output) {
  if (output.agreement.noise == 0) return "It is the same in both.";
  if (!std::isfinite(output.agreement.noise)) {
    return fmt::format("For {} it has another shape in B, or is not finite in one of the two.",
                       in_quotes(output.worst_sample));
  }
  const std::string overall = fmt::format("Its SQNR is {} dB", sqnr_text(output.agreement.sqnr()));
  if (comparison.samples == 1) return overall + ".";
  return fmt::format("{}; {} holds the most error, {:.0f}% of it.", overall, in_quotes(output.worst_sample),
                     100 * output.on_worst_sample.noise / output.agreement.noise);
}

std::string reading_text(const ComparedOutput& output) {
  return (output.is_stated ? "stated to be " : "taken for ") + output.reading->meaning();
}

std::string attributed_samples_text(const Comparison& comparison) {
  const std::string samples = count_of(comparison.attributed_samples, "sample");
  return comparison.attributed_samples == comparison.samples ? samples : "the worst " + samples;
}

}  // namespace staffa::cli
