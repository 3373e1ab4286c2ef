// Only the thread that FastRPC calls may load, since the host sends the file in the middle of that call.
#include "loader/dynamic_loading.h"

#include "loader/imports.h"
#include "loader/library.h"
#include "loader/linux.h"
#include "support/division.h"
#include "support/include/string.h"

namespace fastrpc_emulator {
namespace {

struct Opened {
  uint32_t opens;  // 0 in a free entry.
  char name[kMaxText];
  Image image;
};
Opened opened[64];

Reply last_failure;
bool has_failed = false;

Opened* fail_with(const char* text) {
  last_failure = {};
  log_to(last_failure, text);
  has_failed = true;
  return nullptr;
}

Opened* fetch(Opened& entry, const char* name) {
  Reply wish{.result = kWantsFile};
  log_to(wish, name);
  send(wish);
  Request request;
  int fd = -1;
  if (!receive(&request, sizeof(request), fd)) exit_process();
  if (fd < 0) return fail_with("it is not on the search path");
  const Reply reply = load_library(fd, request.bytes, Loading::kByDlopen, entry.image);
  close_fd(fd);
  if (reply.result != 0) return fail_with(reply.log);
  entry.opens = 1;
  strlcpy(entry.name, name, kMaxText);
  entry.image.construct();
  return &entry;
}

Opened* open_library(const char* name, int mode) {
  constexpr int kLazyOrNow = 3;
  if (name == nullptr || (mode & kLazyOrNow) == 0 || strlen(name) >= kMaxText)
    return fail_with("the mode is wrong, or the name is missing or too long");
  Opened* free_entry = nullptr;
  for (Opened& entry : opened) {
    if (entry.opens == 0) free_entry = &entry;
    if (entry.opens == 0 || !same_text(entry.name, name)) continue;
    ++entry.opens;
    return &entry;
  }
  return free_entry != nullptr ? fetch(*free_entry, name) : fail_with("too many libraries are open");
}

Opened& checked(Opened* entry) {
  if (entry < opened || entry >= opened + sizeof(opened) / sizeof(Opened) || entry->opens == 0)
    crash("a library was used that is not open");
  return *entry;
}

uint32_t find_symbol(Opened* entry, const char* name) {
  const uint32_t address = checked(entry).image.address_of(name);
  if (address == 0) fail_with("there is no such symbol");
  return address;
}

int close_library(Opened* entry) {
  if (--checked(entry).opens == 0) unmap(entry->image.base, entry->image.bytes);
  return 0;
}

char* last_error() {
  return __atomic_exchange_n(&has_failed, false, __ATOMIC_RELAXED) ? last_failure.log : nullptr;
}

void* allocate_zeroed(size_t count, size_t bytes) {
  void* block = uint64_t{count} * bytes <= UINT32_MAX ? allocate(count * bytes) : nullptr;
  return block != nullptr ? memset(block, 0, count * bytes) : nullptr;
}

}  // namespace

uint32_t address_of_loading_function(const char* name) {
  Exports exports{name};
  exports.offer<open_library>("dlopen");
  exports.offer<find_symbol>("dlsym");
  exports.offer<close_library>("dlclose");
  exports.offer<last_error>("dlerror");
  return exports.address;
}

uint32_t address_of_c_function(const char* name) {
  Exports exports{name};
  exports.offer<allocate>("malloc");
  exports.offer<allocate_zeroed>("calloc");
  exports.offer<allocate_zeroed>("__wrap_calloc");
  exports.offer<release>("free");
  exports.offer<memcpy>("__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes");
#define OFFER(function) exports.offer<function>(#function)
  OFFER(memmove);
  OFFER(memcmp);
  OFFER(strlen);
  OFFER(strcmp);
  OFFER(strncmp);
  OFFER(strcpy);
  OFFER(strncpy);
  OFFER(strlcpy);
  OFFER(__hexagon_udivsi3);
  OFFER(__hexagon_umodsi3);
  OFFER(__hexagon_udivdi3);
  OFFER(__hexagon_umoddi3);
  OFFER(__hexagon_divsi3);
  OFFER(__hexagon_modsi3);
  OFFER(__hexagon_divdi3);
  OFFER(__hexagon_moddi3);
  OFFER(__hexagon_divsf3);
#undef OFFER
  return exports.address;
}

}  // namespace fastrpc_emulator
