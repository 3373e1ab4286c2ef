// One input or output of a network, and how tensors and user buffers are bound to it.
#pragma once

#include "DlSystem/IBufferAttributes.hpp"
#include "DlSystem/ITensor.hpp"
#include "staffa-zdl/handles.hpp"

namespace zdl {
namespace detail {

// A buffer is used in place when it holds the port's own type or its own codes. Other codes go through
// floats.
class Port {
  using Encoding = DlSystem::UserBufferEncoding;
  using Element = Encoding::ElementType_t;
  using Steps = DlSystem::UserBufferEncodingTfN;

 public:
  Port(staffa_session* session, const staffa_port& port, size_t index)
      : session_(session),
        port_(port),
        index_(index),
        sizes_(port.shape, port.shape + std::max(port.rank, 0)),
        shape(sizes_of(sizes_.data(), sizes_.size())),
        own_attributes(shape, *own_encoding()) {}
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  const char* name() const { return port_.name; }
  bool refuse(const std::string& cause, Code code = Code::SNPE_DLSYSTEM_BUFFER_INVALID_PARAM) const {
    return fail(code, "tensor '" + std::string(name()) + "': " + cause);
  }

  // As in SNPE, only the number of elements has to agree.
  bool bind_input(const DlSystem::ITensor* given) {
    if (given == nullptr) return refuse("no tensor was given for it", Code::SNPE_DLSYSTEM_TENSOR_MISSING);
    if (given->getSize() != element_count(shape)) {
      return refuse("it has " + std::to_string(element_count(shape)) + " elements, not " +
                        std::to_string(given->getSize()),
                    Code::SNPE_DLSYSTEM_SIZE_MISMATCH);
    }
    return bind(library().session_bind_input, STAFFA_FLOAT32, given->cbegin().dataPointer(),
                given->getSize() * sizeof(float));
  }

  bool bind_input(const DlSystem::IUserBuffer* buffer) {
    if (buffer == nullptr)
      return refuse("no user buffer was given for it", Code::SNPE_DLSYSTEM_MISSING_BUFFER);
    if (!take_strides(*buffer)) return false;
    if (const staffa_type type = type_in_place(buffer->getEncoding()))
      return bind(library().session_bind_input, type, buffer->start(), buffer->bytes_, strides_.data());
    const Steps steps = steps_of(buffer->getEncoding());
    reals_.resize(element_count(shape));
    float* next = reals_.data();
    return for_each_code(*buffer,
                         [&](const unsigned char* place) {
                           uint16_t code = 0;
                           std::memcpy(&code, place, steps.getElementSize());
                           *next++ =
                               (static_cast<float>(code) - static_cast<float>(steps.getStepExactly0())) *
                               steps.getQuantizedStepSize();
                         }) &&
           bind(library().session_bind_input, STAFFA_FLOAT32, reals_.data(), reals_.size() * sizeof(float));
  }

  // Without a buffer, the result stays in the session. So does one whose size depends on the data.
  bool bind_output(DlSystem::IUserBuffer* buffer) {
    if (buffer != nullptr && buffer->getEncoding().is_coded() && port_.encoding != nullptr)
      take_own_steps(static_cast<Steps&>(buffer->getEncoding()));
    const staffa_type type = buffer != nullptr ? type_in_place(buffer->getEncoding()) : 0;
    is_in_place_ = type != 0 && port_.rank >= 0 && std::count(sizes_.begin(), sizes_.end(), -1) == 0;
    if (is_in_place_) {
      return take_strides(*buffer) &&
             bind(library().session_bind_output, type, buffer->start(), buffer->bytes_, strides_.data());
    }
    staffa_tensor unbound = defaults<staffa_tensor>();
    unbound.type = type != 0 ? type : port_.type;
    return succeeds(library().session_bind_output(session_, index_, &unbound));
  }

  // These two follow a run.
  bool collect(DlSystem::IUserBuffer& buffer) {
    const staffa_tensor result = take_result();
    const size_t size = buffer.getEncoding().getElementSize();
    buffer.written_ = element_count(shape) * size;
    if (is_in_place_) return true;
    if (!take_strides(buffer)) return false;
    const auto* bytes = static_cast<const unsigned char*>(result.data);
    if (type_in_place(buffer.getEncoding()) != 0) {
      return for_each_element(
          buffer, [&](unsigned char* place) { std::memcpy(place, (bytes += size) - size, size); });
    }
    if (result.type != STAFFA_FLOAT32) {
      return refuse(std::string("it is ") + library().type_name(result.type) +
                    ", which this user buffer cannot hold");
    }

    const auto* next = static_cast<const float*>(result.data);
    if (buffer.getEncoding().is_coded() && port_.encoding == nullptr)
      cover(next, element_count(shape), static_cast<Steps&>(buffer.getEncoding()));
    const Steps steps = steps_of(buffer.getEncoding());
    return for_each_code(buffer, [&](unsigned char* place) {
      const float unlimited = std::nearbyint(*next++ / steps.getQuantizedStepSize()) +
                              static_cast<float>(steps.getStepExactly0());
      const auto code = static_cast<uint16_t>(std::min(highest_code(steps), std::max(0.0F, unlimited)));
      std::memcpy(place, &code, size);
    });
  }

  // The tensor is ours, and the next run overwrites it. Null on failure.
  DlSystem::ITensor* collect() {
    const staffa_tensor result = take_result();
    if (tensor_ == nullptr) tensor_ = make<DlSystem::ITensor>(shape);
    if (tensor_->getSize() != element_count(shape)) *tensor_ = DlSystem::ITensor(shape);
    if (result.type == STAFFA_FLOAT32) return fill_tensor<float>(result);
    if (result.type == STAFFA_INT32) return fill_tensor<int32_t>(result);
    if (result.type == STAFFA_INT64) return fill_tensor<int64_t>(result);
    if (result.type == STAFFA_UINT8 || result.type == STAFFA_BOOL) return fill_tensor<uint8_t>(result);
    refuse(std::string("it is ") + library().type_name(result.type) + ", which an ITensor cannot hold");
    return nullptr;
  }

 private:
  static DlSystem::TensorShape sizes_of(const int64_t* sizes, size_t rank) {
    DlSystem::TensorShape made;
    for (size_t axis = 0; axis < rank; ++axis)
      made.concatenate(static_cast<size_t>(std::max<int64_t>(sizes[axis], 0)));
    return made;
  }

  // Plain integers are codes with a step of 1.
  static Steps steps_of(const Encoding& encoding) {
    return encoding.is_coded() ? Steps(encoding) : Steps(0, 1, encoding.getElementSize() == 1 ? 8 : 16);
  }
  static float highest_code(const Steps& steps) { return steps.getElementSize() == 1 ? 255.0F : 65535.0F; }

  // SNPE's rule, for a tensor that has no encoding: its range, with zero, and at least 0.01 wide.
  static void cover(const float* reals, size_t count, Steps& steps) {
    const float least = count > 0 ? *std::min_element(reals, reals + count) : 0;
    const float most = std::max(count > 0 ? *std::max_element(reals, reals + count) : 0, least + 0.01F);
    const float low = std::min(0.0F, least);
    steps.setQuantizedStepSize((std::max(0.0F, most) - low) / highest_code(steps));
    steps.setStepExactly0(
        static_cast<uint64_t>(std::max(0.0F, std::round(-low / steps.getQuantizedStepSize()))));
  }

  // The tensor's own range, in as many steps as `steps` has.
  void take_own_steps(Steps& steps) const {
    const staffa_encoding& own = *port_.encoding;
    const float ratio = highest_code(steps) / (own.bits == 8 ? 255.0F : 65535.0F);
    const int32_t zero = own.zero_points[0] + (own.is_signed != 0 ? 1 << (own.bits - 1) : 0);
    steps.setQuantizedStepSize(own.scales[0] / ratio);
    steps.setStepExactly0(static_cast<uint64_t>(std::lround(static_cast<float>(zero) * ratio)));
  }

  std::unique_ptr<Encoding> own_encoding() const {
    for (const uint8_t bits : std::initializer_list<uint8_t>{8, 16, 32, 64}) {
      const DlSystem::UserBufferEncodingIntN with_sign(bits);
      const DlSystem::UserBufferEncodingUintN without_sign(bits);
      if (port_.type == plain_type(with_sign)) return with_sign.copy();
      if (port_.type == plain_type(without_sign)) return without_sign.copy();
    }
    if (port_.type == STAFFA_BOOL) return DlSystem::UserBufferEncodingBool().copy();
    if (port_.encoding == nullptr)
      return DlSystem::UserBufferEncodingFloatN(port_.type == STAFFA_FLOAT16 ? 16 : 32).copy();
    Steps steps(0, 1, static_cast<uint8_t>(port_.encoding->bits));
    take_own_steps(steps);
    return steps.copy();
  }

  // 0 for an encoding of unknown type.
  static staffa_type plain_type(const Encoding& encoding) {
    switch (encoding.getElementType()) {
      case Element::FLOAT:
        return STAFFA_FLOAT32;
      case Element::FLOAT16:
        return STAFFA_FLOAT16;
      case Element::INT8:
        return STAFFA_INT8;
      case Element::INT16:
        return STAFFA_INT16;
      case Element::INT32:
        return STAFFA_INT32;
      case Element::INT64:
        return STAFFA_INT64;
      case Element::UINT8:
      case Element::UNSIGNED8BIT:
      case Element::TF8:
        return STAFFA_UINT8;
      case Element::UINT16:
      case Element::TF16:
        return STAFFA_UINT16;
      case Element::UINT32:
        return STAFFA_UINT32;
      case Element::UINT64:
        return STAFFA_UINT64;
      case Element::BOOL8:
        return STAFFA_BOOL;
      default:
        return 0;
    }
  }

  // 0 for unsigned codes that are not the tensor's own. The library refuses any other type that does not fit.
  staffa_type type_in_place(const Encoding& encoding) const {
    const staffa_type type = plain_type(encoding);
    if (type != STAFFA_UINT8 && type != STAFFA_UINT16) return type;
    const Steps steps = steps_of(encoding);
    const staffa_encoding* own = port_.encoding;
    const bool is_own = own != nullptr
                            ? own->is_signed == 0 &&
                                  static_cast<size_t>(own->bits) == 8 * encoding.getElementSize() &&
                                  own->scales[0] == steps.getQuantizedStepSize() &&
                                  static_cast<uint64_t>(own->zero_points[0]) == steps.getStepExactly0()
                            : port_.type == type && !encoding.is_coded();
    return is_own ? type : 0;
  }

  // Strides of another rank than the tensor's are taken for dense ones.
  bool take_strides(const DlSystem::IUserBuffer& buffer) {
    if (buffer.address_ == nullptr) return refuse("its user buffer has no address");
    if (buffer.getEncoding().getElementType() == Element::UNKNOWN) {
      return refuse(
          "its user buffer has a number of bits that is not supported, or a TfN encoding that was copied "
          "from one that is not quantised",
          Code::SNPE_DLSYSTEM_BUFFERENCODING_UNKNOWN);
    }
    const bool has_strides = buffer.strides_.rank() == shape.rank();
    size_t dense = buffer.getEncoding().getElementSize();
    size_t extent = dense;
    strides_.resize(shape.rank());
    for (size_t axis = shape.rank(); axis-- > 0; dense *= shape[axis]) {
      const size_t stride = std::min(has_strides ? buffer.strides_[axis] : dense, buffer.bytes_);
      strides_[axis] = static_cast<int64_t>(stride);
      extent += (shape[axis] - 1) * stride;
    }
    if (dense == 0 || extent <= buffer.bytes_) return true;
    return refuse("its " + std::to_string(element_count(shape)) + " elements do not fit the " +
                      std::to_string(buffer.bytes_) + " bytes of its user buffer",
                  Code::SNPE_DLSYSTEM_SIZE_MISMATCH);
  }

  template <typename Visit>
  bool for_each_element(const DlSystem::IUserBuffer& buffer, const Visit& visit) const {
    walk(buffer.start(), 0, visit);
    return true;
  }

  template <typename Visit>
  bool for_each_code(const DlSystem::IUserBuffer& buffer, const Visit& visit) const {
    const float step = steps_of(buffer.getEncoding()).getQuantizedStepSize();
    return step > 0 ? for_each_element(buffer, visit)
                    : refuse("its user buffer's step is " + std::to_string(step));
  }

  template <typename Visit>
  void walk(unsigned char* place, size_t axis, const Visit& visit) const {
    if (axis == shape.rank()) return visit(place);
    for (size_t i = 0; i < shape[axis]; ++i)
      walk(place + i * static_cast<size_t>(strides_[axis]), axis + 1, visit);
  }

  bool bind(decltype(staffa_session_bind_input)* binder, staffa_type type, void* data, size_t bytes,
            const int64_t* strides = nullptr) const {
    const staffa_tensor view = {
        sizeof(staffa_tensor), type, sizes_.size(), sizes_.data(), data, bytes, strides};
    return succeeds(binder(session_, index_, &view));
  }

  staffa_tensor take_result() {
    staffa_tensor result = defaults<staffa_tensor>();
    library().session_get_output(session_, index_, &result);
    if (!is_in_place_) shape = sizes_of(result.shape, result.rank);
    return result;
  }

  template <typename T>
  DlSystem::ITensor* fill_tensor(const staffa_tensor& result) {
    const auto* first = static_cast<const T*>(result.data);
    std::transform(first, first + tensor_->getSize(), tensor_->begin(),
                   [](T value) { return static_cast<float>(value); });
    return tensor_.get();
  }

  staffa_session* session_;
  const staffa_port& port_;
  size_t index_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  std::vector<float> reals_;
  std::unique_ptr<DlSystem::ITensor> tensor_;
  bool is_in_place_ = false;

 public:
  DlSystem::TensorShape shape;       // A size that depends on the data is 0 until a run.
  DlSystem::TensorShape lent_shape;  // The application may write to it.
  DlSystem::IBufferAttributes own_attributes;
  DlSystem::IBufferAttributes* attributes = &own_attributes;
};

}  // namespace detail
}  // namespace zdl
