#include "backends/opencl/kernel_call.h"

#include <algorithm>
#include <bit>

namespace staffa::opencl {
namespace {

std::string_view type_name(Type type) {
  if (is_float(type)) return type == Type::kFloat16 ? "half" : "float";
  if (type == Type::kInt8) return "char";
  return type == Type::kBool ? "uchar" : "int";
}

}  // namespace

std::string_view kernel_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kFiles = {
#include "opencl_kernels.inc"
  };
  return kFiles.at(std::string(name) + ".cl");
}

KernelCall::KernelCall(const Schedule& schedule, std::vector<std::string_view> files, int lanes)
    : schedule_(schedule), files_(std::move(files)), method_(files_.back()) {
  define("LANES", lanes);
}

void KernelCall::add(const std::string& declaration, Argument argument) {
  parameters_.push_back(declaration);
  arguments_.push_back(argument);
}

void KernelCall::input(const std::string& name, TensorId id, Reads reads) {
  work_.bytes_read += reads.count * size_of(schedule_.tensors[id].type);
  const bool as_image = reads.width == 4 && schedule_.fits_image(id);
  const std::string_view type = type_name(schedule_.tensors[id].type);
  define(name + "_KIND", as_image ? "image" : type);
  add(as_image ? "__read_only image1d_buffer_t " + name
               : concat("__global const ", type, "* restrict ", name),
      TensorArgument{id, as_image});
}

void KernelCall::input_2d(const std::string& name, TensorId id, int64_t loads, const Range& sides) {
  work_.bytes_read += loads * size_of(schedule_.tensors[id].type);
  add("__read_only image2d_t " + name, TensorArgument{id, sides[0] > 0, sides});
}

void KernelCall::output(const std::string& name, TensorId id, int64_t stores) {
  work_.bytes_written += stores * size_of(schedule_.tensors[id].type);
  const std::string_view type = type_name(schedule_.tensors[id].type);
  define(name + "_KIND", type);
  add(concat("__global ", type, "* restrict ", name), TensorArgument{id});
  stores_ = stores;
  stores_halves_ = schedule_.tensors[id].type == Type::kFloat16;
}

void KernelCall::count_floats(int64_t loads, int64_t stores) {
  work_ += {.bytes_read = loads * size_of(Type::kFloat32), .bytes_written = stores * size_of(Type::kFloat32)};
}

void KernelCall::state(const std::string& name, const StatePlace& place) {
  define(name + "_KIND", "float");
  add(concat("__global float* ", name, ", int ", name, "_start"), StateArgument{place});
}

void KernelCall::form_teams(int team, int wave) {
  define("TEAMS", team > 1);
  if (team == 1) return;
  team_ = team;
  wave_ = wave;
  define("WAVE_BITS", std::countr_zero(static_cast<unsigned>(wave)));
  number("team_bits", std::countr_zero(static_cast<unsigned>(team)));
}

void KernelCall::report_to(size_t word, int64_t units) {
  constexpr uint64_t kSampledItems = 256;
  // Where a team has one result, its other members have nothing to report.
  const int64_t items = std::clamp(stores_ / 4, units, units * team_);
  add("volatile __global int* findings", TensorArgument{schedule_.findings});
  add("int finding_at", Index{checked_cast<int32_t>(word)});
  number("sampling",
         static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(items) / (2 * kSampledItems))));
}

// Granlund and Montgomery's division by a constant, which is exact below 2^31.
void KernelCall::axis(const std::string& name, int64_t size, int64_t stride) {
  const auto divisor = static_cast<uint64_t>(checked_cast<int32_t>(size));
  const auto shift = static_cast<int32_t>(std::bit_width(divisor - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  add("int4 " + name, Axis{static_cast<int32_t>(multiplier), shift, static_cast<int32_t>(size),
                           checked_cast<int32_t>(stride)});
}

void KernelCall::window(const Window& window) {
  number("channels", window.channels);
  for (const auto& [name, side] :
       {std::pair<std::string, WindowAxis>("rows", window.rows), {"columns", window.columns}}) {
    number(name + "_in", side.in);
    axis(name + "_out", side.out);
    number(name + "_kernel", side.kernel);
    number(name + "_stride", side.stride);
    number(name + "_dilation", side.dilation);
    number(name + "_pad", side.pad_begin);
  }
}

Launch KernelCall::finish(int64_t across, int64_t down) && {
  across *= team_;
  number("items_across", across);
  number("items_down", down);
  define("PARAMETERS", join(parameters_, ", "));
  work_.work_items = across * down;
  Launch launch{.source = std::move(settings_),
                .arguments = std::move(arguments_),
                .items = {static_cast<size_t>(across), static_cast<size_t>(down)},
                .team = static_cast<size_t>(wave_),
                .work = work_};
  files_.insert(files_.begin(), {"tensors", "formulas", "halves"});
  for (const std::string_view file : files_) launch.source += kernel_file(file);
  return launch;
}

}  // namespace staffa::opencl
