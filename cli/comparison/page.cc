// The comparison as HTML, with its plots in SVG.
#include <algorithm>
#include <cmath>
#include <functional>

#include "comparison/text.h"
#include "console.h"

namespace staffa::cli {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Staffa: two models, layer by layer</title>
<style>
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6878; --paper: #fff; --card: #f5f7fa; --rule: #e0e5eb; --mark: #fff3c4;
  --grey: #a9b4c2; --blue: #2b6cb0; --red: #c53030; --green: #2f855a; --amber: #b7791f }
@media (prefers-color-scheme: dark) { :root { --ink: #e3e8ef; --faint: #9aa6b6; --paper: #14181f; --card: #1d232d; --rule: #2e3744;
  --mark: #4a4020; --grey: #647184; --blue: #63a4e8; --red: #f07878; --green: #5cc08c; --amber: #e0a94a } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1200px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 24px; margin-bottom: 8px } h2 { font-size: 17px; margin: 28px 0 2px } h3 { font-size: 14px; margin: 0; overflow-wrap: anywhere }
p { margin: 2px 0; overflow-wrap: anywhere } h2 + p, small, th { color: var(--faint) } small { display: block } code { white-space: nowrap } a { color: var(--blue) }
.lead { font-size: 16px; margin-top: 10px } .note { border-left: 3px solid var(--amber); padding: 2px 10px; margin: 10px 0 }
.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)); gap: 10px; margin-top: 8px }
.cards section { background: var(--card); border-radius: 8px; padding: 12px 14px } .verdict { font-size: 16px; margin: 6px 0 2px }
svg { width: 100%; min-width: 720px; display: block } svg text { font-size: 11px; fill: var(--faint) } line { stroke: var(--rule) }
.a, .host { fill: var(--grey); color: var(--faint) } .b, .cpu { fill: var(--blue); color: var(--blue) } .poor { fill: var(--red); color: var(--red) }
.dsp { fill: var(--green); color: var(--green) } .other { fill: var(--amber); color: var(--amber) } a:hover rect { opacity: .6 }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100%; margin-top: 6px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--rule) } th { font-weight: 600 }
th:nth-child(-n+2), td:nth-child(-n+2), #causes td, #causes th { text-align: left }
td:first-child { white-space: normal; overflow-wrap: anywhere; min-width: 180px } tr:target { background: var(--mark) }
.bar { display: inline-block; height: 10px; margin-right: 8px; border-radius: 2px; background: var(--red) }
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

// Up to five multiples of a round step.
std::vector<double> round_ticks(double low, double high) {
  const double unit = std::pow(10, std::floor(std::log10((high - low) / 5)));
  double step = 10 * unit;
  for (const double factor : {5, 2}) step = (high - low) / (factor * unit) < 5 ? factor * unit : step;
  std::vector<double> ticks;
  for (auto i = static_cast<int>(std::ceil(low / step)); i * step <= high; ++i) ticks.push_back(i * step);
  return ticks;
}

struct Plot {
  std::string_view id;
  std::string heading;
  std::string caption;
  double height;
  std::function<std::vector<Bar>(const ComparedLayer&)> bars;
  std::function<std::string(const ComparedLayer&)> tip;
  std::function<std::string(double)> label;  // For a height.
  std::function<std::vector<double>(double low, double high)> ticks = round_ticks;
};

std::string draw(const Plot& plot, const Comparison& comparison) {
  const std::vector<const ComparedLayer*> layers = comparison.ranked_layers();
  double low = 0;
  double high = 1e-9;
  for (const ComparedLayer* layer : layers) {
    for (const Bar& bar : plot.bars(*layer)) {
      low = std::min(low, bar.low);
      high = std::max(high, bar.high);
    }
  }
  const auto y_of = [&](double value) { return kMargin + (high - value) / (high - low) * plot.height; };
  std::string svg = fmt::format(
      "<h2>{}</h2><p>{}</p>\n<div class=\"wide\"><svg id=\"{}\" role=\"img\" aria-label=\"{}\" viewBox=\"0 0 "
      "{} {}\">",
      plot.heading, plot.caption, plot.id, plot.heading, kLeft + kWidth, plot.height + 2 * kMargin);
  for (const double value : plot.ticks(low, high)) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
        kLeft, kLeft + kWidth, y_of(value), kLeft - 6, y_of(value) + 4, plot.label(value));
  }
  const double column = std::min(kWidth / static_cast<double>(layers.size()), 60.0);
  for (const ComparedLayer* ranked : layers) {
    const ComparedLayer& layer = *ranked;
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
  return svg + "</svg></div>\n";
}

Plot sqnr_plot(const std::vector<ComparedLayer>& layers) {
  double top = 40;
  for (const ComparedLayer& layer : layers)
    top = std::isfinite(layer.sqnr()) ? std::max(top, 20 * std::ceil(layer.sqnr() / 20)) : top;
  return {
      "sqnr",
      "Each tensor's own SQNR",
      "Of B against A. It includes the error of all earlier layers, and some that never reaches an output. "
      "<b class=\"other\">Amber</b> is under 20 dB, and <b class=\"a\">grey</b> is the same in both.",
      150,
      [=](const ComparedLayer& layer) {
        const double sqnr = std::clamp(layer.sqnr(), -20.0, top);
        return std::vector<Bar>{{std::min(sqnr, 0.0), std::max(sqnr, 0.0),
                                 layer.agreement.noise == 0 ? "a" : (sqnr < kPoor ? "other" : "b")}};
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
      [](double value) { return fmt::format("{:.3g}", std::sinh(value)); },
      [](double low, double high) {
        std::vector<double> ticks = {0};
        const double stride = std::ceil((high - low) / 20);
        for (int i = 0; i < 10; ++i) {
          const double tick = std::asinh(std::pow(10, (i + (stride > 1 ? 1 : 0)) * stride));
          if (tick <= high) ticks.push_back(tick);
          if (-tick >= low) ticks.push_back(-tick);
        }
        return ticks;
      }};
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
            return counts_packets ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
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
        std::string_view style = "other";
        for (const std::string_view family : {"dsp", "cpu", "host"})
          style = runtime.starts_with(family) ? family : style;
        return std::vector<Bar>{{0, static_cast<double>(layer.sides[1].bits), style}};
      },
      [](const ComparedLayer& layer) { return placement_text(layer.sides[1]); },
      [](double value) { return fmt::format("{:.0f}", value); },
      [](double, double high) { return std::vector<double>{0, high / 2, high}; }};
}

// Layers that were measured together each get an even part of their share.
Plot share_plot(const Comparison& comparison) {
  return {
      "shares",
      "Share of the outputs' error",
      R"(The layers are in the order in which they run, and a bar leads to its row. <b class="poor">Red</b> layers were measured alone, and <b class="a">grey</b> ones together with their neighbours.)",
      120,
      [&](const ComparedLayer& layer) {
        const Cause& cause = comparison.causes[layer.cause.value_or(0)];
        return std::vector<Bar>{
            {0, cause.share / static_cast<double>(cause.size()), cause.size() == 1 ? "poor" : "a"}};
      },
      [&](const ComparedLayer& layer) { return share_text(comparison, layer); },
      [](double share) { return fmt::format("{:.3g}%", 100 * share); }};
}

// It stands under the layer's name, where the two differ.
std::string tensor_line(const ComparedLayer& layer) {
  return layer.tensor != layer.name ? "<small>" + escaped(layer.tensor) + "</small>" : "";
}

std::string link_to(const Comparison& comparison, const Cause& cause) {
  return fmt::format("<a href=\"#layer{}\">{}</a>", cause.begin, escaped(cause_text(comparison, cause)));
}

std::string introduction(const Comparison& comparison) {
  std::string html;
  for (const size_t side : {0, 1}) {
    html += fmt::format("<p><b>{}</b> is {} on {}{}.</p>\n", "AB"[side], escaped(comparison.models[side]),
                        escaped(comparison.runtimes[side]), comparison.is_emulated[side] ? ", emulated" : "");
  }
  html += fmt::format("<p class=\"lead\">{} compared on {}.", count_of(comparison.layers.size(), "layer"),
                      count_of(comparison.samples, "sample"));
  if (!comparison.causes.empty()) {
    html += fmt::format(" The largest share of the outputs' error, {}, comes from {}.",
                        percent_text(comparison.causes[0].share), link_to(comparison, comparison.causes[0]));
  } else if (comparison.ranked_layers()[0]->agreement.noise == 0) {
    html += " All are the same in both.";
  }
  html += "</p>\n";
  for (const std::string& note : comparison.notes) html += "<p class=\"note\">" + escaped(note) + "</p>\n";
  return html;
}

std::string output_cards(const Comparison& comparison) {
  if (comparison.outputs.empty()) return "";
  std::string html =
      "<h2>Outputs</h2><p>If one was taken for the wrong thing, state its kind with "
      "<code>--output-kind</code>.</p>\n<div class=\"cards\">\n";
  for (const ComparedOutput& output : comparison.outputs) {
    const std::string verdict = output.reading->verdict();
    html += fmt::format("<section><h3>{}</h3><small>It is {}.</small>{}<p>{}</p></section>\n",
                        escaped(output.name), escaped(reading_text(output)),
                        verdict.empty() ? "" : "<p class=\"verdict\">" + escaped(verdict) + "</p>",
                        escaped(agreement_text(comparison, output)));
  }
  return html + "</div>\n";
}

std::string table_of_causes(const Comparison& comparison) {
  constexpr size_t kCausesShown = 10;
  constexpr double kLongestBar = 180;
  const bool has_parts = comparison.parts.size() > 1;
  std::string html = fmt::format(
      "<h2>What costs the outputs most</h2><p>A layer's cost is how far the outputs move when it runs as in "
      "B "
      "and not as in A, measured on {}. To give a layer more bits, quantise again with <code>--precision "
      "TENSOR=16</code>.</p>\n<div class=\"wide\"><table id=\"causes\"><thead><tr><th>Layer and tensor"
      "<th>Operator<th>Share of the error{}<th>Bits<th>Range in A<th>Range in B</thead><tbody>\n",
      attributed_samples_text(comparison), has_parts ? "<th>Harms most, with its share there" : "");
  for (const Cause& cause : comparison.main_causes(kCausesShown)) {
    const ComparedLayer& layer = comparison.layers[cause.begin];
    const auto& [a, b] = layer.sides;
    html += fmt::format(
        "<tr><td>{}{}<td>{}<td><span class=\"bar\" style=\"width: {:.0f}px\"></span>{}{}{}\n",
        link_to(comparison, cause), cause.size() == 1 ? tensor_line(layer) : "",
        escaped(operator_text(comparison, cause)), 1 + kLongestBar * cause.share / comparison.causes[0].share,
        percent_text(cause.share), has_parts ? "<td>" + escaped(harm_text(comparison, cause)) : "",
        cause.size() == 1 ? fmt::format("<td>{}<td>{}<td>{}", b.bits, range_text(a), range_text(b))
                          : "<td><td><td>");
  }
  return html + "</tbody></table></div>\n";
}

std::string table_of_layers(const Comparison& comparison) {
  std::string table =
      "<h2>Every layer, worst first</h2><p>A share such as \"0.4% for 6\" is that of six layers together. A "
      "loss "
      "is how much lower a layer's SQNR is than its worst input's.</p>\n<div "
      "class=\"wide\"><table><thead><tr>"
      "<th>Layer and tensor<th>Operator<th>Share<th>SQNR, dB<th>Loss, dB<th>Largest error<th>Range in A"
      "<th>Range in B<th>Time in A<th>Time in B<th>B runs on</thead><tbody>\n";
  for (const ComparedLayer* layer : comparison.ranked_layers()) {
    const auto& [a, b] = layer->sides;
    table += fmt::format(
        "<tr id=\"layer{}\"><td>{}{}<td>{}<td>{}<td{}>{}<td>{}<td>{:.3g}<td>{}<td>{}<td>{}<td>{}<td>{}\n",
        layer->place, escaped(layer->name), tensor_line(*layer), escaped(layer->op),
        share_text(comparison, *layer), layer->sqnr() < kPoor ? " class=\"other\"" : "",
        sqnr_text(layer->sqnr()), layer->loss ? sqnr_text(*layer->loss) : "", layer->agreement.largest_error,
        range_text(a), range_text(b), cost_text(a), cost_text(b), escaped(placement_text(b)));
  }
  return table + "</tbody></table></div>\n";
}

}  // namespace

std::string comparison_page(const Comparison& comparison) {
  std::string page = std::string(kHead) + introduction(comparison) + output_cards(comparison);
  if (!comparison.causes.empty())
    page += table_of_causes(comparison) + draw(share_plot(comparison), comparison);
  for (const Plot& plot : {sqnr_plot(comparison.layers), range_plot(), time_plot(comparison, 0),
                           time_plot(comparison, 1), placement_plot()}) {
    page += draw(plot, comparison);
  }
  return page + table_of_layers(comparison) + "</html>\n";
}

}  // namespace staffa::cli
