#include "handles.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace staffa::snpe_library {
namespace {

struct Entry {
  std::string_view kind;
  std::shared_ptr<void> object;
  bool is_lent = false;
  std::vector<Handle> lent;
};

struct Table {
  // It is never destroyed, since applications delete handles from their static destructors.
  static Table& all() {
    static Table& table = *new Table;
    return table;
  }

  Entry& at(Handle handle, std::string_view kind) {
    const auto found = entries.find(handle);
    if (found != entries.end() && found->second.kind == kind) return found->second;
    std::string fault = handle == nullptr ? "is null" : "was deleted, or is no handle";
    if (found != entries.end()) fault = "is of the kind " + std::string(found->second.kind);
    refuse(Code::SNPE_CAPI_BAD_HANDLE, "the " + std::string(kind) + " handle " + fault);
  }

  Handle add(Entry entry) {
    // With 32 bits the numbers can come round.
    ++last;
    while (last == 0 || entries.contains(reinterpret_cast<Handle>(last))) ++last;
    return entries.emplace(reinterpret_cast<Handle>(last), std::move(entry)).first->first;
  }

  void erase(Handle handle) {
    for (Handle lent : entries.at(handle).lent) erase(lent);
    entries.erase(handle);
  }

  std::mutex mutex;
  std::unordered_map<Handle, Entry> entries;
  uintptr_t last = 0x10000;  // A small number that was passed by mistake is no handle.
};

}  // namespace

Handle add_handle(std::string_view kind, std::shared_ptr<void> object) {
  Table& table = Table::all();
  const std::lock_guard lock(table.mutex);
  return table.add({kind, std::move(object)});
}

Handle lend_handle(std::string_view kind, void* object, Handle owner) {
  Table& table = Table::all();
  const std::lock_guard lock(table.mutex);
  std::vector<Handle>& lent = table.entries.at(owner).lent;
  for (Handle handle : lent) {
    const Entry& entry = table.entries.at(handle);
    if (entry.object.get() == object && entry.kind == kind) return handle;
  }
  lent.push_back(table.add({kind, std::shared_ptr<void>(std::shared_ptr<void>(), object), true}));
  return lent.back();
}

std::shared_ptr<void> find_handle(std::string_view kind, Handle handle) {
  Table& table = Table::all();
  const std::lock_guard lock(table.mutex);
  return table.at(handle, kind).object;
}

void delete_handle(std::string_view kind, Handle handle) {
  // Freeing a network may take long, so it follows the unlocking.
  std::shared_ptr<void> last_owner;
  Table& table = Table::all();
  const std::lock_guard lock(table.mutex);
  Entry& entry = table.at(handle, kind);
  if (entry.is_lent) return;
  last_owner = std::move(entry.object);
  table.erase(handle);
}

bool is_live(Handle handle) {
  Table& table = Table::all();
  const std::lock_guard lock(table.mutex);
  return table.entries.contains(handle);
}

}  // namespace staffa::snpe_library
