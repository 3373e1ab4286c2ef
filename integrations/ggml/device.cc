// The entry point, and the one device that the backend lists.
#include <charconv>
#include <cstdlib>

#include "backend.h"
#include "buffers.h"
#include "claims.h"
#include "compatibility.h"
#include "log.h"

namespace staffa::ggml {
namespace {

size_t room_on(const staffa_dsp_info& dsp) {
  constexpr size_t kForActivations = size_t{640} << 20;
  return dsp.mappable_bytes - kForActivations;
}

size_t weight_capacity(size_t most) {
  const char* given = std::getenv("GGML_STAFFA_WEIGHTS_MIB");
  if (given == nullptr || *given == '\0') return most;
  const std::string_view text = given;
  size_t mebibytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
  if (error != std::errc() || end != text.end() || mebibytes > most >> 20) {
    throw Exception(STAFFA_INVALID_ARGUMENT, "GGML_STAFFA_WEIGHTS_MIB is '" + std::string(text) +
                                                 "'; it must be a number from 0 to " +
                                                 std::to_string(most >> 20));
  }
  return mebibytes << 20;
}

// It counts as a GPU, since only those are given layers. llama.cpp keeps a layer's norms on its device, so as
// a mere accelerator it would have every feed-forward block in two pieces.
struct Device {
  static Device& of(ggml_backend_dev_t device) { return *static_cast<Device*>(device->context); }

  void describe(ggml_backend_dev_props& properties) {
    properties = {.name = kName,
                  .description = description.c_str(),
                  .memory_free = store.free_bytes(),
                  .memory_total = store.capacity(),
                  .type = GGML_BACKEND_DEVICE_TYPE_GPU,
                  .caps = {.buffer_from_host_ptr = true, .mmap_support = true}};
  }

  static constexpr const char* kName = "Staffa";

  Dsp dsp;
  std::string description = "Hexagon v" + std::to_string(dsp.info().architecture) + " DSP, " +
                            std::to_string(dsp.info().hvx_units) + " HVX units" +
                            (dsp.info().is_emulated != 0 ? ", emulated" : "");
  WeightStore store{room_on(dsp.info()), weight_capacity(room_on(dsp.info()))};
  ggml_backend_buffer_type buffer_type = make_buffer_type(&device, store);
  ggml_backend_device device{
      .iface = {
          .get_name = [](ggml_backend_dev_t) { return kName; },
          .get_description = [](ggml_backend_dev_t own) { return of(own).description.c_str(); },
          .get_memory =
              [](ggml_backend_dev_t own, size_t* free, size_t* total) {
                *free = of(own).store.free_bytes();
                *total = of(own).store.capacity();
              },
          .get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; },
          .get_props = [](ggml_backend_dev_t own,
                          ggml_backend_dev_props* properties) { of(own).describe(*properties); },
          .init_backend =
              [](ggml_backend_dev_t own, const char*) {
                return guarded<ggml_backend_t>(nullptr, [&] { return make_backend(own, of(own).store); });
              },
          .get_buffer_type = [](ggml_backend_dev_t own) { return &of(own).buffer_type; },
          .buffer_from_host_ptr = [](ggml_backend_dev_t own, void* data, size_t bytes,
                                     size_t) { return borrow_buffer(&of(own).buffer_type, data, bytes); },
          .supports_op =
              [](ggml_backend_dev_t own, const ggml_tensor* node) {
                return guarded(false, [&] { return takes(*node, of(own).store); });
              },
          .supports_buft = [](ggml_backend_dev_t own,
                              ggml_backend_buffer_type_t type) { return type == &of(own).buffer_type; }},
      .reg = &registry,
      .context = this};
  ggml_backend_reg registry{
      .api_version = GGML_BACKEND_API_VERSION,
      .iface = {.get_name = [](ggml_backend_reg_t) { return kName; },
                .get_device_count = [](ggml_backend_reg_t) { return size_t{1}; },
                .get_device = [](ggml_backend_reg_t own,
                                 size_t) { return &static_cast<Device*>(own->context)->device; }},
      .context = this};
};

ggml_backend_reg_t open_registry() {
  require_compatible_ggml();
  // Never destroyed: a program may free its buffers while it exits.
  static auto* const kDevice = new Device;
  if (kDevice->dsp.info().is_emulated != 0) {
    log(GGML_LOG_LEVEL_WARN,
        "this machine has no DSP, so it is emulated under QEMU; its times are not a device's");
  }
  return &kDevice->registry;
}

}  // namespace
}  // namespace staffa::ggml

extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  return staffa::ggml::guarded<ggml_backend_reg_t>(nullptr, staffa::ggml::open_registry);
}
