#include "methods.h"

namespace staffa::jni {
namespace {

// Android's YUV_420_888 gives U and V as two planes whose samples lie `step` bytes apart. With a step of 2
// they are nearly always two views of one NV12 or NV21 plane, each a byte short, and are then read in place.
void use_interleaved_chroma(staffa_frame& frame, int64_t step, std::vector<std::byte>& gathered) {
  const auto* u = static_cast<const std::byte*>(frame.planes[1]);
  const auto* v = static_cast<const std::byte*>(frame.third_plane);
  const int64_t stride = frame.strides[1];
  const int64_t columns = (frame.width + int64_t{1}) / 2;
  const int64_t rows = (frame.height + int64_t{1}) / 2;
  if (step == 2 && stride >= 2 * columns && (u + 1 == v || v + 1 == u)) {
    frame.format = u + 1 == v ? STAFFA_PIXELS_NV12 : STAFFA_PIXELS_NV21;
    frame.planes[1] = u + 1 == v ? u : v;
    return;
  }
  gathered.resize(2 * rows * columns);
  std::byte* next = gathered.data();
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      *next++ = u[y * stride + x * step];
      *next++ = v[y * stride + x * step];
    }
  }
  frame.format = STAFFA_PIXELS_NV12;
  frame.planes[1] = gathered.data();
  frame.strides[1] = 2 * columns;
}

jbyteArray set_frame(JNIEnv* env, jlong session, jint index, jint format, jint width, jint height,
                     jobject first, jobject second, jobject third, jlongArray row_strides, jint chroma_step,
                     jint rotation, jboolean is_mirrored, jint yuv_matrix, jboolean has_limited_range) {
  const auto start_of = [&](jobject plane) {
    return plane != nullptr ? memory_of(env, plane).data() : nullptr;
  };
  const std::vector<int64_t> strides = numbers_of(env, row_strides);
  staffa_frame frame{.struct_size = sizeof(staffa_frame),
                     .format = format,
                     .width = width,
                     .height = height,
                     .planes = {start_of(first), start_of(second)},
                     .strides = {strides.at(0), strides.at(1)},
                     .rotation = rotation,
                     .mirrored = is_mirrored,
                     .third_plane = start_of(third),
                     .third_stride = strides.at(2),
                     .yuv_matrix = yuv_matrix,
                     .limited_range = has_limited_range};
  std::vector<std::byte> gathered;
  if (chroma_step > 1) use_interleaved_chroma(frame, chroma_step, gathered);
  const staffa_transform map = SessionRef(from_handle<staffa_session>(session)).set_frame(index, frame);
  return Message().real(map.xx).real(map.xy).real(map.x0).real(map.yx).real(map.yy).real(map.y0).send(env);
}

}  // namespace

std::vector<Method> frame_methods() { return {method<set_frame>("setFrame")}; }

}  // namespace staffa::jni
