// Poses as the libcdsprpc.dll of a Hexagon v73 that refuses every skel, as one does when they are not signed.
// It lists on standard error what it was asked to open, and where it would have looked.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define EXPORT extern "C" __declspec(dllexport)

constexpr int kNotSupported = 0x14;

EXPORT int remote_handle64_open(const char* uri, uint64_t* /*handle*/) {
  constexpr auto kCannotLoad = static_cast<int>(0x80000406);
  const char* folders = std::getenv("ADSP_LIBRARY_PATH");
  std::fprintf(stderr, "fastrpc open %s in %s\n", uri, folders != nullptr ? folders : "");
  return kCannotLoad;
}

EXPORT int remote_handle_control(uint32_t request, int32_t* fields, uint32_t /*size*/) {
  enum : uint8_t { kCapability = 2, kArchitecture = 6 };
  if (request != kCapability || fields[1] != kArchitecture) return kNotSupported;
  fields[2] = 0x73;
  return 0;
}

EXPORT int remote_session_control() { return 0; }
EXPORT int remote_handle64_invoke() { return kNotSupported; }
EXPORT int remote_handle64_close() { return 0; }
EXPORT int fastrpc_mmap() { return kNotSupported; }
EXPORT int fastrpc_munmap() { return kNotSupported; }
EXPORT void* rpcmem_alloc() { return nullptr; }
EXPORT void rpcmem_free() {}
EXPORT int rpcmem_to_fd() { return -1; }
