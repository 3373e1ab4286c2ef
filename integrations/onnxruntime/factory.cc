// The two functions that ONNX Runtime looks for in a plug-in, and the factory behind them.
#include "provider.h"

namespace staffa::ort {
namespace {

// The provider hangs on the CPU, which every machine lists, and works in its memory.
OrtStatus* offer_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                         OrtEpDevice** offered, size_t most, size_t* offered_count) noexcept {
  *offered_count = 0;
  return guarded([&] {
    for (const OrtHardwareDevice* device : std::span(devices, most > 0 ? count : 0)) {
      if (Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offered));
      *offered_count = 1;
      return;
    }
  });
}

// ONNX Runtime calls these even on a provider that has nothing of the kind to give.
template <typename Result>
OrtStatus* give_none(Result** result) {
  *result = nullptr;
  return nullptr;
}

OrtEpFactory make_factory() {
  OrtEpFactory factory{ORT_API_VERSION};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Staffa"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return staffa_version(); };
  factory.GetSupportedDevices = offer_devices;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                        size_t, const OrtSessionOptions* settings, const OrtLogger* logger,
                        OrtEp** provider) noexcept {
    *provider = nullptr;
    return guarded([&] { *provider = std::make_unique<Provider>(settings, logger).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept { return give_none(allocator); };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept {
    return give_none(transfer);
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateSyncStreamForDevice = [](OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                                         OrtSyncStreamImpl** stream) noexcept { return give_none(stream); };
  return factory;
}

}  // namespace
}  // namespace staffa::ort

#ifdef _WIN32
#define STAFFA_ORT_ENTRY __declspec(dllexport)
#else
#define STAFFA_ORT_ENTRY __attribute__((visibility("default")))
#endif

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime chooses the names.
extern "C" {

STAFFA_ORT_ENTRY OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                              const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                              size_t most, size_t* count) noexcept {
  using namespace staffa::ort;
  *count = 0;
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "Staffa's provider needs ONNX Runtime " STAFFA_OLDEST_ORT " or later");
  }
  Ort::InitApi(api);
  return guarded([&] {
    if (most == 0) fail(STAFFA_INVALID_ARGUMENT, "there is no room for a factory");
    factories[0] = std::make_unique<OrtEpFactory>(make_factory()).release();
    *count = 1;
  });
}

STAFFA_ORT_ENTRY OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete factory;
  return nullptr;
}
}
// NOLINTEND(readability-identifier-naming)
