#include "backends/opencl/image_views.h"

namespace staffa::opencl {
namespace {

// With no height, it has one dimension. It lies over `buffer`, or else is a copy of `contents`.
Owned<cl_mem> create_image(Device& device, Type type, const Range& sides, cl_mem buffer,
                           const std::byte* contents) {
  cl_image_format format = {CL_RGBA, CL_FLOAT};
  if (type == Type::kFloat16) format.image_channel_data_type = CL_HALF_FLOAT;
  if (type == Type::kInt8) format.image_channel_data_type = CL_SIGNED_INT8;
  cl_image_desc description{
      .image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = sides[0], .image_height = sides[1]};
  if (sides[1] > 0) {
    description.image_type = CL_MEM_OBJECT_IMAGE2D;
    description.image_row_pitch = sides[0] * 4 * size_of(type);
  }
  description.buffer = buffer;
  const cl_mem_flags flags = CL_MEM_READ_ONLY | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  cl_int code = CL_SUCCESS;
  Owned<cl_mem> image(device.cl().clCreateImage(device.context(), flags, &format, &description,
                                                const_cast<std::byte*>(contents), &code),
                      device.cl().clReleaseMemObject);
  device.check(code, "make an image");
  return image;
}

}  // namespace

Owned<cl_mem> make_image(Device& device, const Tensor& contents, const Range& sides) {
  return create_image(device, contents.type(), sides, nullptr, contents.bytes().data());
}

cl_mem ImageViews::find(Device& device, cl_mem buffer, Type type, int64_t elements,
                        const TensorArgument& argument) {
  if (!argument.as_image) return buffer;
  const Range sides = argument.sides[0] > 0 ? argument.sides : Range{static_cast<size_t>(elements / 4), 0};
  auto known = images_.find({type, sides});
  if (known == images_.end())
    known = images_.emplace(std::pair(type, sides), create_image(device, type, sides, buffer, nullptr)).first;
  return known->second.get();
}

}  // namespace staffa::opencl
