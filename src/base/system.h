// What the library asks of the operating system, besides files, memory and threads. Text is UTF-8.
#pragma once

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace staffa {

// A library opened at run time. It stays open unless it is told to close: drivers leave threads behind.
class SharedLibrary {
 public:
  // `name` is a path, or a bare name for the loader to look for. On failure, `why_not` gets its message.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& why_not);
  // One that another function has opened.
  explicit SharedLibrary(void* handle) : handle_(handle) {}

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
  void* address_of(const char* name) const;

  void* handle_;
};

// Android keeps its vendor's libraries in a namespace of their own. This tries that after the program's.
std::optional<SharedLibrary> open_vendor_library(const std::string& name, std::string& why_not);

// The file of the Windows service or driver of this name. Other systems have none.
std::optional<std::filesystem::path> service_binary(const std::string& name, std::string& why_not);

// The folder of the library or program that holds this code.
std::filesystem::path own_folder();

std::optional<std::string> environment_variable(const char* name);
// With no value, it is unset.
void set_environment_variable(const char* name, const std::optional<std::string>& value);

uint32_t process_id();
// 0 on Windows.
uint32_t user_id();

bool may_read(const std::filesystem::path& path);
bool may_write(const std::filesystem::path& path);

// While it lives, this thread takes no signal but those of its own faults. Others go to another thread, or
// wait.
class SignalsBlocked {
 public:
  SignalsBlocked();
  ~SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

#ifndef _WIN32
 private:
  sigset_t before_{};
#endif
};

// Drivers do not say when they fail for want of file descriptors. If the process has few left, this is a
// clause that says so, to end a message with; otherwise it is empty.
std::string descriptor_shortage();

// Why this thread's last call to the system failed.
std::string last_system_error();

}  // namespace staffa
