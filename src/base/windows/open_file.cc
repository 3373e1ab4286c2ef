#include "base/open_file.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/windows/win32.h"

namespace staffa {
namespace {

void check_call(bool succeeded) {
  if (!succeeded) fail(Status::kIo, last_system_error());
}

HANDLE as_handle(intptr_t number) { return reinterpret_cast<HANDLE>(number); }

std::unique_ptr<OpenFile> adopt(HANDLE handle) {
  check_call(handle != INVALID_HANDLE_VALUE);
  return std::make_unique<OpenFile>(reinterpret_cast<intptr_t>(handle));
}

DWORD size_for_one_call(size_t size) { return static_cast<DWORD>(std::min<size_t>(size, 1U << 30)); }

// Who may use the file. Empty if it does not exist.
std::vector<std::byte> access_list_of(const std::filesystem::path& path) {
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> list(size);
  if (GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size) == 0) list.clear();
  return list;
}

}  // namespace

std::unique_ptr<OpenFile> OpenFile::to_read(const std::filesystem::path& path) {
  // Windows would say only that access is denied.
  if (is_folder(path)) fail(Status::kIo, "Is a directory");
  return adopt(CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                           nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr));
}

std::unique_ptr<OpenFile> OpenFile::create(const std::filesystem::path& path,
                                           const std::filesystem::path& like) {
  std::vector<std::byte> access_list = access_list_of(like);
  SECURITY_ATTRIBUTES security{sizeof(security), access_list.empty() ? nullptr : access_list.data(), FALSE};
  HANDLE handle =
      CreateFileW(path.c_str(), GENERIC_WRITE, 0, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS) return nullptr;
  return adopt(handle);
}

OpenFile::~OpenFile() { CloseHandle(as_handle(handle_)); }

size_t OpenFile::size() const {
  if (GetFileType(as_handle(handle_)) != FILE_TYPE_DISK) return 0;
  LARGE_INTEGER size{};
  check_call(GetFileSizeEx(as_handle(handle_), &size) != 0);
  return size.QuadPart;
}

size_t OpenFile::read_some(std::span<std::byte> bytes) const {
  DWORD count = 0;
  check_call(ReadFile(as_handle(handle_), bytes.data(), size_for_one_call(bytes.size()), &count, nullptr) !=
                 0 ||
             GetLastError() == ERROR_BROKEN_PIPE);
  return count;
}

size_t OpenFile::write_some(std::span<const std::byte> bytes) const {
  DWORD count = 0;
  check_call(WriteFile(as_handle(handle_), bytes.data(), size_for_one_call(bytes.size()), &count, nullptr) !=
             0);
  return count;
}

void OpenFile::flush_to_disk() const { check_call(FlushFileBuffers(as_handle(handle_)) != 0); }

std::shared_ptr<void> OpenFile::map(size_t size) const {
  const std::unique_ptr<void, decltype(&CloseHandle)> section(
      CreateFileMappingW(as_handle(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  check_call(section != nullptr);
  void* view = MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size);
  check_call(view != nullptr);
  return {view, UnmapViewOfFile};
}

void rename_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  check_call(MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) != 0);
}

}  // namespace staffa
