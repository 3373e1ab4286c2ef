// Models and placements as text and as JSON.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "staffa/staffa.hpp"

namespace staffa::cli {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

// In the order of staffa_fit, and of staffa_layout from NCHW on.
constexpr std::array<std::string_view, 3> kFitNames = {"stretch", "crop", "letterbox"};
constexpr std::array<std::string_view, 2> kLayoutNames = {"nchw", "nhwc"};

bool has_fixed_shape(const staffa_port& port);
std::string shape_text(const staffa_port& port);
std::string bytes_text(uint64_t bytes);

inline std::span<const staffa_node_report* const> nodes_of(const staffa_report& report) {
  return {report.nodes, report.node_count};
}

// The runtimes that were given a node, joined with commas; `fallback` when none was.
std::string runtimes_used(const staffa_report& report, const std::string& fallback);

inline bool is_on_dsp(std::string_view runtime) { return runtime.starts_with("dsp"); }

// Says so, once, if the last run could not get the matrix unit.
void note_refusals(const staffa_report& report);

struct StallCause {
  const char* key;
  const char* heading;
  int64_t staffa_dsp_memory::* cycles;
};
constexpr std::array<StallCause, 6> kStallCauses = {{
    {"unaligned", "unaligned stalls", &staffa_dsp_memory::unaligned_stalls},
    {"l1", "L1 stalls", &staffa_dsp_memory::l1_stalls},
    {"vtcm", "VTCM stalls", &staffa_dsp_memory::vtcm_stalls},
    {"l2", "L2 stalls", &staffa_dsp_memory::l2_stalls},
    {"joins", "join stalls", &staffa_dsp_memory::join_stalls},
    {"ddr", "DDR stalls", &staffa_dsp_memory::ddr_stalls},
}};

// Adds "stalls", "ddr_bytes" and "modelled_cycles", if the memory model has counted any.
void add_memory_figures(Json& object, const staffa_dsp_memory& memory);

// Adds "gpu", if the GPU has any launch.
void add_gpu_work(Json& object, const staffa_gpu_work& work);

// Adds "nodes" and "conversions", and the sum of their work on the GPU.
void add_nodes(Json& object, const staffa_report& report, bool with_costs);

void print_json(const Json& object);
// Columns from `first_number` on are aligned right.
void print_table(const Table& rows, size_t first_number = SIZE_MAX);

}  // namespace staffa::cli
