// Poses as a Pixel's libOpenCL-pixel.so, which gives out OpenCL's functions by name once it is enabled.
#include <dlfcn.h>

#include <cstdio>

namespace {
void* driver = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming): Android chooses the names.
extern "C" [[gnu::visibility("default")]] void enableOpenCL() {
  std::fputs("enableOpenCL\n", stderr);
  driver = dlopen("libOpenCL.so.1", RTLD_NOW);
}

extern "C" [[gnu::visibility("default")]] void* loadOpenCLPointer(const char* name) {
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}
// NOLINTEND(readability-identifier-naming)
