// Puts together one launch: the kernel's settings, its named parameters and their values.
// Sizes are parameters and not settings, so that layers share programs.
#pragma once

#include "backends/opencl/schedule.h"
#include "ops/window.h"

namespace staffa::opencl {

// The text of kernels/NAME.cl.
std::string_view kernel_file(std::string_view name);

// How a kernel reads a tensor.
struct Reads {
  int64_t count;  // The elements that all work-items load. Where that depends on data, the most.
  int width = 1;  // Of its aligned loads, or 1 if any is not aligned.
};

class KernelCall {
 public:
  // `files` follow tensors.cl, formulas.cl and halves.cl. The last is the kernel, and names the layer's
  // method.
  KernelCall(const Schedule& schedule, std::vector<std::string_view> files, int lanes);

  void define(std::string_view name, const auto& value) {
    settings_ += concat("#define ", name, " ", value, "\n");
  }

  void input(const std::string& name, TensorId id, Reads reads);
  // As a 2-D image: one that it is, or a view of it with these sides.
  void input_2d(const std::string& name, TensorId id, int64_t loads, const Range& sides = {});
  // `stores` counts elements too.
  void output(const std::string& name, TensorId id, int64_t stores);
  // What those two leave out: a state's elements, and those that are loaded from an output.
  void count_floats(int64_t loads, int64_t stores);
  // A float32 state, to read or write: the pointer `name`, and the place NAME_start.
  void state(const std::string& name, const StatePlace& place);
  void zeros_of(TensorId id) { add("int zeros", ZerosOf{id}); }
  void number(const std::string& name, int64_t value) { add("int " + name, checked_cast<int32_t>(value)); }
  void real(const std::string& name, float value) { add("float " + name, value); }
  void axis(const std::string& name, int64_t size, int64_t stride = 0);
  // "channels", and for rows and columns NAME_in, _out, _kernel, _stride, _dilation and _pad.
  void window(const Window& window);

  // For a kernel built on teams.cl. With a `team` of 1, each work-item works alone.
  void form_teams(int team, int wave);
  // Its results are a product's sums.
  void mark_as_product() { is_product_ = true; }
  void name_method(std::string_view method) { method_ = method; }

  bool is_product() const { return is_product_; }
  bool stores_halves() const { return stores_halves_; }
  // Has it report to this word of the schedule's findings. `units` counts its teams or lone work-items.
  void report_to(size_t word, int64_t units);

  std::string_view method() const { return method_; }
  // `across` counts teams.
  Launch finish(int64_t across, int64_t down) &&;

 private:
  void add(const std::string& declaration, Argument argument);

  const Schedule& schedule_;
  std::vector<std::string_view> files_;
  std::string_view method_;
  int team_ = 1;
  int wave_ = 0;
  int64_t stores_ = 0;
  bool is_product_ = false;
  std::string settings_;
  std::vector<std::string> parameters_;
  std::vector<Argument> arguments_;
  bool stores_halves_ = false;
  GpuWork work_{.launches = 1};
};

}  // namespace staffa::opencl
