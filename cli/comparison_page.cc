// The comparison as HTML, with its plots in SVG.
#include <algorithm>
#include <cmath>
#include <functional>

#include "comparison.h"
#include "console.h"

namespace staffa::cli {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Staffa: two models, layer by layer</title>
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1200px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px } h2 { font-size: 16px; margin: 24px 0 2px } p { margin: 2px 0; overflow-wrap: anywhere }
svg { width: 100%; display: block } svg text { font-size: 11px; fill: #566 } line { stroke: #dde2e8 }
.a { fill: #a9b4c2; color: #6b7787 } .b, .cpu { fill: #2b6cb0; color: #2b6cb0 } .poor { fill: #c53030; color: #c53030 }
.dsp { fill: #2f855a; color: #2f855a } .other { fill: #b7791f; color: #b7791f } .host { fill: #a9b4c2; color: #6b7787 }
a:hover rect { opacity: .6 } div { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid #e6eaef }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left } td:first-child { white-space: normal; overflow-wrap: anywhere; min-width: 180px }
small { display: block; color: #667 } tr:target { background: #fff3c4 }
</style>
<h1>Two models, layer by layer</h1>
)";

constexpr double kPoor = 20;  // In decibels.
constexpr double kLeft = 64;
constexpr double kWidth = 1100;
constexpr double kMargin = 8;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    safe += std::string_view("&<>\"'").find(c) != std::string_view::npos ? fmt::format("&#{};", int{c})
                                                                         : std::string(1, c);
  }
  return safe;
}

// From `low` to `high`, over the part of a layer's column from `left` to `right`.
struct Bar {
  double low;
  double high;
  std::string_view style;
  double left = 0;
  double right = 1;
};

struct Plot {
  std::string_view id;
  std::string heading;
  std::string caption;
  double height;
  std::function<std::vector<Bar>(const ComparedLayer&)> bars;
  std::function<std::string(const ComparedLayer&)> tip;
  std::function<std::string(double)> label;  // For a height; without it there is no axis.
};

std::string draw(const Plot& plot, const std::vector<ComparedLayer>& layers) {
  double low = 0;
  double high = 1e-9;
  for (const ComparedLayer& layer : layers) {
    for (const Bar& bar : plot.bars(layer)) {
      low = std::min(low, bar.low);
      high = std::max(high, bar.high);
    }
  }
  const auto y_of = [&](double value) { return kMargin + (high - value) / (high - low) * plot.height; };
  std::string svg = fmt::format(
      "<h2>{}</h2><p>{}</p>\n<svg id=\"{}\" role=\"img\" aria-label=\"{}\" viewBox=\"0 0 {} {}\">",
      plot.heading, plot.caption, plot.id, plot.heading, kLeft + kWidth, plot.height + 2 * kMargin);
  for (int tick = 0; tick <= 4 && plot.label; ++tick) {
    const double value = low + (high - low) * tick / 4;
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
        kLeft, kLeft + kWidth, y_of(value), kLeft - 6, y_of(value) + 4, plot.label(value));
  }
  const double column = std::min(kWidth / static_cast<double>(layers.size()), 60.0);
  for (const ComparedLayer& layer : layers) {
    svg += fmt::format("\n<a href=\"#layer{}\"><title>{}: {}</title>", layer.place, escaped(layer.name),
                       escaped(plot.tip(layer)));
    for (const Bar& bar : plot.bars(layer)) {
      svg += fmt::format(R"(<rect class="{}" x="{:.2f}" width="{:.2f}" y="{:.1f}" height="{:.1f}"/>)",
                         bar.style, kLeft + column * (static_cast<double>(layer.place) + 0.85 * bar.left),
                         0.85 * column * (bar.right - bar.left), y_of(bar.high),
                         std::max(y_of(bar.low) - y_of(bar.high), 1.0));
    }
    svg += "</a>";
  }
  return svg + "</svg>\n";
}

Plot sqnr_plot(const std::vector<ComparedLayer>& layers) {
  double top = 40;
  for (const ComparedLayer& layer : layers)
    top = std::isfinite(layer.sqnr()) ? std::max(top, 20 * std::ceil(layer.sqnr() / 20)) : top;
  return {"sqnr",
          "SQNR",
          "Of B against A, with the layers in the order in which they run. <b class=\"poor\">Red</b> is "
          "under 20 dB; grey is the same in both. A bar leads to its row.",
          150,
          [=](const ComparedLayer& layer) {
            const double sqnr = std::clamp(layer.sqnr(), -20.0, top);
            return std::vector<Bar>{{std::min(sqnr, 0.0), std::max(sqnr, 0.0),
                                     layer.noise == 0 ? "a" : (sqnr < kPoor ? "poor" : "b")}};
          },
          [](const ComparedLayer& layer) { return sqnr_text(layer.sqnr()); },
          [](double value) { return fmt::format("{:.0f} dB", value); }};
}

// Linear near zero and logarithmic beyond, so that large and small ranges both show.
Plot range_plot() {
  const auto height = [](double value) { return std::asinh(std::clamp(value, -1e9, 1e9)); };
  return {
      "ranges",
      "Ranges",
      R"(The least and the greatest value in <b class="a">A</b> and in <b class="b">B</b>, on a logarithmic scale. A shorter bar for B shows clipping.)",
      150,
      [=](const ComparedLayer& layer) {
        const auto& [a, b] = layer.sides;
        return a.low > a.high ? std::vector<Bar>()
                              : std::vector<Bar>{{height(a.low), height(a.high), "a", 0, 0.5},
                                                 {height(b.low), height(b.high), "b", 0.5, 1}};
      },
      [](const ComparedLayer& layer) {
        return range_text(layer.sides[0]) + " and " + range_text(layer.sides[1]);
      },
      [](double value) { return fmt::format("{:.3g}", std::sinh(value)); }};
}

Plot time_plot(const Comparison& comparison, size_t side) {
  const bool counts_packets = comparison.is_emulated[side];
  return {side == 0 ? "time-a" : "time-b",
          side == 0 ? "Time in A" : "Time in B",
          counts_packets ? "In packets of the emulated DSP, which are not a device's time."
                         : "In milliseconds, for one run.",
          80,
          [=](const ComparedLayer& layer) {
            return std::vector<Bar>{{0,
                                     counts_packets ? static_cast<double>(layer.sides[side].packets)
                                                    : layer.sides[side].milliseconds,
                                     side == 0 ? "a" : "b"}};
          },
          [=](const ComparedLayer& layer) { return cost_text(layer.sides[side]); },
          [=](double value) {
            return counts_packets ? fmt::format("{:.0f}", value) : fmt::format("{:.3f}", value);
          }};
}

Plot placement_plot() {
  return {
      "placement",
      "Placement in B",
      R"(On <b class="dsp">dsp</b>, <b class="cpu">cpu</b>, the <b class="host">host</b> or <b class="other">another</b>. The height is the number of bits.)",
      64,
      [](const ComparedLayer& layer) {
        const std::string& runtime = layer.sides[1].runtime;
        const std::string_view style = runtime == "dsp" || runtime == "host"
                                           ? std::string_view(runtime)
                                           : (runtime.starts_with("cpu") ? "cpu" : "other");
        return std::vector<Bar>{{0, static_cast<double>(layer.sides[1].bits), style}};
      },
      [](const ComparedLayer& layer) { return placement_text(layer.sides[1]); },
      [](double value) { return fmt::format("{:.0f}", value); }};
}

std::string table_of(const std::vector<ComparedLayer>& layers) {
  std::string table =
      "<h2>Worst layer first</h2><p>A loss is how much worse a layer is than its worst "
      "input.</p>\n<div><table><thead><tr><th>Layer<th>Operator"
      "<th>SQNR, dB<th>Loss, dB<th>Largest error<th>Range in A<th>Range in B<th>Time in A<th>Time in B<th>B "
      "runs on</thead><tbody>\n";
  for (const ComparedLayer& layer : layers) {
    const auto& [a, b] = layer.sides;
    table += fmt::format(
        "<tr id=\"layer{}\"><td>{}{}<td>{}<td{}>{}<td>{}<td>{:.3g}<td>{}<td>{}<td>{}<td>{}<td>{}\n",
        layer.place, escaped(layer.name),
        layer.tensor != layer.name ? "<small>" + escaped(layer.tensor) + "</small>" : "", escaped(layer.op),
        layer.sqnr() < kPoor ? " class=\"poor\"" : "", sqnr_text(layer.sqnr()),
        layer.loss ? sqnr_text(*layer.loss) : "", layer.largest_error, range_text(a), range_text(b),
        cost_text(a), cost_text(b), escaped(placement_text(b)));
  }
  return table + "</tbody></table></div>\n";
}

}  // namespace

std::string comparison_page(const Comparison& comparison) {
  std::string page(kHead);
  for (const size_t side : {0, 1}) {
    page += fmt::format("<p><b>{}</b> is {} on {}{}.</p>\n", "AB"[side], escaped(comparison.models[side]),
                        escaped(comparison.runtimes[side]), comparison.is_emulated[side] ? ", emulated" : "");
  }
  const ComparedLayer& worst = comparison.layers[0];
  page += fmt::format("<p>{} on {}. {}</p>\n", count_of(comparison.layers.size(), "layer"),
                      count_of(comparison.samples, "sample"),
                      worst.noise == 0 ? "All are the same in both."
                                       : fmt::format("The worst is <a href=\"#layer{}\">{}</a>.", worst.place,
                                                     escaped(worst.name)));
  for (const Plot& plot : {sqnr_plot(comparison.layers), range_plot(), time_plot(comparison, 0),
                           time_plot(comparison, 1), placement_plot()}) {
    page += draw(plot, comparison.layers);
  }
  return page + table_of(comparison.layers) + "</html>\n";
}

}  // namespace staffa::cli
