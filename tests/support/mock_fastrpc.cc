// Poses as a device's libcdsprpc.so. It passes calls on to the library that MOCK_FASTRPC_TARGET names, and
// lists them on standard error. With MOCK_FASTRPC_REFUSE set, its DSP does not open. With
// MOCK_FASTRPC_OTHER_RELEASE set, the skel is greeted with another protocol version.
// MOCK_FASTRPC_SHOW_PRIORITY adds each run's priority to the list.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

template <typename Result = int, typename... Arguments>
Result pass_on(const char* name, Arguments... arguments) {
  static void* const kTarget = dlopen(std::getenv("MOCK_FASTRPC_TARGET"), RTLD_NOW);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(kTarget, name))(arguments...);
}

int control(const char* name, uint32_t request, int32_t* fields, uint32_t size) {
  std::fprintf(stderr, "fastrpc %s %u", name, request);
  for (uint32_t i = 0; i < size / sizeof(int32_t); ++i) std::fprintf(stderr, " %d", fields[i]);
  std::fputc('\n', stderr);
  return pass_on(name, request, fields, size);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int remote_handle64_open(const char* uri, uint64_t* handle) {
  constexpr int kConnectionRefused = 0x72;
  std::fprintf(stderr, "fastrpc open %s\n", uri);
  return std::getenv("MOCK_FASTRPC_REFUSE") != nullptr ? kConnectionRefused
                                                       : pass_on("remote_handle64_open", uri, handle);
}
int remote_handle64_invoke(uint64_t handle, uint32_t scalars, uint32_t** arguments) {
  constexpr uint32_t kHello = 2;
  constexpr uint32_t kRun = 4;
  std::fprintf(stderr, "fastrpc invoke %u\n", scalars >> 24);
  // Each argument is a pointer and a size. A run's request ends with its priority.
  if (scalars >> 24 == kRun && std::getenv("MOCK_FASTRPC_SHOW_PRIORITY") != nullptr) {
    const size_t words = reinterpret_cast<const size_t*>(arguments)[1] / sizeof(uint32_t);
    std::fprintf(stderr, "fastrpc priority %d\n", static_cast<int32_t>(arguments[0][words - 1]));
  }
  uint32_t other_version = UINT32_MAX;
  if (scalars >> 24 == kHello && std::getenv("MOCK_FASTRPC_OTHER_RELEASE") != nullptr) {
    arguments[0] = &other_version;
  }
  return pass_on("remote_handle64_invoke", handle, scalars, arguments);
}
int remote_handle64_close(uint64_t handle) {
  std::fputs("fastrpc close\n", stderr);
  return pass_on("remote_handle64_close", handle);
}
int remote_session_control(uint32_t request, int32_t* fields, uint32_t size) {
  return control("remote_session_control", request, fields, size);
}
int remote_handle_control(uint32_t request, int32_t* fields, uint32_t size) {
  return control("remote_handle_control", request, fields, size);
}
int remote_handle64_control(uint64_t handle, uint32_t request, void* data, uint32_t size) {
  return pass_on("remote_handle64_control", handle, request, data, size);
}
void* rpcmem_alloc(int heap, uint32_t flags, int size) {
  return pass_on<void*>("rpcmem_alloc", heap, flags, size);
}
void rpcmem_free(void* base) { pass_on<void>("rpcmem_free", base); }
int rpcmem_to_fd(void* base) { return pass_on("rpcmem_to_fd", base); }
int fastrpc_mmap(int domain, int fd, void* base, int offset, size_t length, int flags) {
  return pass_on("fastrpc_mmap", domain, fd, base, offset, length, flags);
}
int fastrpc_munmap(int domain, int fd, void* base, size_t length) {
  return pass_on("fastrpc_munmap", domain, fd, base, length);
}
}
#pragma GCC visibility pop
