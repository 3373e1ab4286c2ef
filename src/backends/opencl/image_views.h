// OpenCL images of four channels: those that stand alone, and those over a buffer.
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/schedule.h"

namespace staffa::opencl {

Owned<cl_mem> make_image(Device& device, const Tensor& contents, const Range& sides);

// The images over one buffer, each made when it is first wanted. They must be released before it is.
class ImageViews {
 public:
  // The buffer itself, unless the argument is an image. `elements` is the length of a 1-D one.
  cl_mem find(Device& device, cl_mem buffer, Type type, int64_t elements, const TensorArgument& argument);

 private:
  std::map<std::pair<Type, Range>, Owned<cl_mem>> images_;
};

}  // namespace staffa::opencl
