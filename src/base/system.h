// What the library asks of the operating system, besides files and threads.
#pragma once

#include <csignal>
#include <filesystem>
#include <optional>
#include <string>

namespace staffa {

// A library opened at run time. It stays open unless it is told to close: drivers leave threads behind.
class SharedLibrary {
 public:
  // On failure, `why_not` gets the loader's message.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& why_not);

  // Null when the library has no such function.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  // The same for every open of one file.
  const void* identity() const { return handle_; }
  // The file in which the loader finds a symbol that the library has.
  std::filesystem::path path_of(const char* symbol) const;
  void close() const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* address_of(const char* name) const;

  void* handle_;
};

// The folder of the library or program that holds this code.
std::filesystem::path own_folder();

std::optional<std::string> environment_variable(const char* name);
// With no value, it is unset.
void set_environment_variable(const char* name, const std::optional<std::string>& value);

// While it lives, this thread takes no signal but those of its own faults. Others go to another thread, or
// wait.
class SignalsBlocked {
 public:
  SignalsBlocked();
  ~SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

// Drivers do not say when they fail for want of file descriptors. If the process has few left, this is a
// clause that says so, to end a message with; otherwise it is empty.
std::string descriptor_shortage();

// What errno says.
std::string last_system_error();

int64_t page_bytes();

// Instructions that Highway does not look for.
struct CpuExtensions {
  bool has_byte_dot = false;     // AVX-512 VNNI, or Arm's dot product.
  bool has_byte_matrix = false;  // Arm's i8mm.
  bool has_avx_vnni = false;
};
CpuExtensions cpu_extensions();

}  // namespace staffa
