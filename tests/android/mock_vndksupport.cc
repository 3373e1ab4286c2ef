// Poses as Android's libvndksupport.so, which loads the vendor's libraries that a program cannot see itself.
#include <dlfcn.h>

#include <cstdlib>
#include <string>

extern "C" [[gnu::visibility("default")]] void* android_load_sphal_library(const char* name, int flags) {
  const char* root = std::getenv("STAFFA_ANDROID_ROOT");
  return root != nullptr ? dlopen((std::string(root) + "/sphal/" + name).c_str(), flags) : nullptr;
}
