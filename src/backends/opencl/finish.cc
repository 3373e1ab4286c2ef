#include "backends/opencl/finish.h"

#include <algorithm>

#include "base/strided.h"

namespace staffa::opencl {
namespace {

// Statements that set `at` from `index`.
std::string write_place(KernelCall& call, const std::string& name, const Places& places) {
  if (places.is_dense) return "at = index; ";
  call.number(name + "_offset", places.offset);
  std::string code = concat("at = ", name, "_offset; rest = index; ");
  for (size_t i = 0; i < places.runs.size(); ++i) {
    call.axis(concat(name, "_", i), places.runs[i].size, places.runs[i].stride);
    code += concat("WALK(", name, "_", i, ") ");
  }
  return code;
}

// Statements that declare `value`, from parameters whose names start with `name`.
std::string write_operand(KernelCall& call, const std::string& name, const std::string& value,
                          const Operand& operand, int width) {
  if (std::holds_alternative<Own>(operand)) return concat("const vec ", value, " = result; ");
  if (const float* number = std::get_if<float>(&operand)) {
    call.real(name, *number);
    return concat("const vec ", value, " = NUMBER(", name, "); ");
  }
  const auto& places = std::get<Places>(operand);
  const int64_t stride = places.runs.empty() ? 0 : places.runs[0].stride;
  call.input(name, places.tensor,
             {stride == 0 ? places.results / width : places.results, places.is_aligned(width) ? width : 1});
  const std::string start = write_place(call, name, places) + "vec " + value;
  if (stride == 0 || width == 1) return concat(start, " = NUMBER(LOAD(1, ", name, ", at)); ");
  if (stride != 1) return concat(start, " = LOAD_STRIDED(WIDTH, ", name, ", at, ", name, "_0.w); ");
  return concat(start, places.is_aligned(width) ? " = LOAD" : " = LOAD_UNALIGNED", "(WIDTH, ", name,
                ", at); ");
}

}  // namespace

bool has_formula(Op op) {
  return kernel_file("formulas").find(concat("#define ", name_of(op), "(")) != std::string_view::npos;
}

int widest_dividing(int64_t count, int most) {
  for (const int width : {16, 8, 4}) {
    if (width <= most && count % width == 0) return width;
  }
  return 1;
}

Places::Places(TensorId its_tensor, const Shape& sizes, const Shape& strides, int64_t its_offset)
    : tensor(its_tensor), results(element_count(sizes)), offset(its_offset) {
  const StridedWalk<1> walk(sizes, {strides});
  for (const auto& axis : walk.axes()) {
    // Outer axes that repeat the same places add nothing.
    if (!runs.empty() || axis.strides[0] != 0) runs.insert(runs.begin(), {axis.size, axis.strides[0]});
  }
  is_dense = offset == 0 && walk.axes().size() == 1 && (walk.row().strides[0] == 1 || walk.row().size == 1);
  if (is_dense) runs = {{walk.row().size, 1}};
}

bool Places::is_aligned(int width) const {
  return !runs.empty() && suits(width) && runs[0].stride == 1 && offset % width == 0 &&
         std::all_of(runs.begin() + 1, runs.end(), [&](const Run& run) { return run.stride % width == 0; });
}

int Finish::width(int64_t run, int most) const {
  const auto suits_all = [&](int width) {
    return target_.is_aligned(width) && std::ranges::all_of(steps_, [&](const Step& step) {
             return std::ranges::all_of(step.operands, [&](const Operand& operand) {
               const auto* places = std::get_if<Places>(&operand);
               return places == nullptr || places->suits(width);
             });
           });
  };
  int width = widest_dividing(run, most);
  while (width > 1 && !suits_all(width)) width = widest_dividing(run, width / 2);
  return width;
}

void Finish::write(KernelCall& call, int width) const {
  std::string code = "{ vec result = (value); const int index = (place); int at, rest; WATCH_SUM(result); ";
  int parameters = 0;
  for (const Step& step : steps_) {
    std::vector<std::string> values;
    code += "{ ";
    for (const Operand& operand : step.operands) {
      values.push_back(concat("operand", values.size()));
      code += write_operand(call, concat("extra", parameters++), values.back(), operand, width);
    }
    code += concat("result = ", step.formula, "(", join(values, ", "), "); } ");
  }
  call.output("target", target_.tensor, target_.results);
  code += write_place(call, "target", target_) + "WATCH_STORE(result); STORE(WIDTH, target, at, result); }";
  call.define("WIDTH", width);
  call.define("FINISH(value, place)", code);
}

}  // namespace staffa::opencl
