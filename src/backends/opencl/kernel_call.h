// Puts together one launch: the kernel's settings, its named parameters and their values.
// Sizes are parameters and not settings, so that layers share programs.
#pragma once

#include "backends/opencl/schedule.h"
#include "ops/window.h"

namespace staffa::opencl {

// The text of kernels/NAME.cl.
std::string_view kernel_file(std::string_view name);

class KernelCall {
 public:
  // `files` follow tensors.cl, formulas.cl and halves.cl. The last is the kernel, and names the layer's
  // method.
  KernelCall(const Schedule& schedule, std::vector<std::string_view> files, int lanes);

  void define(std::string_view name, const auto& value) {
    settings_ += concat("#define ", name, " ", value, "\n");
  }

  // `width` is that of the kernel's aligned reads, or 1 if any is not aligned.
  void input(const std::string& name, TensorId id, int width = 1);
  void output(const std::string& name, TensorId id);
  // A float32 state, to read or write: the pointer `name`, and the place NAME_start.
  void state(const std::string& name, const StatePlace& place);
  void zeros_of(TensorId id) { add("int zeros", ZerosOf{id}); }
  void number(const std::string& name, int64_t value) { add("int " + name, checked_cast<int32_t>(value)); }
  void real(const std::string& name, float value) { add("float " + name, value); }
  void axis(const std::string& name, int64_t size, int64_t stride = 0);
  // "channels", and for rows and columns NAME_in, _out, _kernel, _stride, _dilation and _pad.
  void window(const Window& window);

  bool stores_halves() const { return stores_halves_; }
  // Has it report to this word of the schedule's findings. `items` counts its work-items.
  void report_to(size_t word, int64_t items);

  std::string_view method() const { return files_.back(); }
  Launch finish(int64_t across, int64_t down) &&;

 private:
  void add(const std::string& declaration, Argument argument);

  const Schedule& schedule_;
  std::vector<std::string_view> files_;
  std::string settings_;
  std::vector<std::string> parameters_;
  std::vector<Argument> arguments_;
  bool stores_halves_ = false;
};

}  // namespace staffa::opencl
