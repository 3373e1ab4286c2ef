#include "loader/library.h"

#include "loader/dynamic_loading.h"
#include "loader/imports.h"
#include "loader/patches.h"
#include "loader/threads.h"

namespace fastrpc_emulator {
namespace {

struct FileHeader {
  uint32_t magic;
  uint8_t width, byte_order, identity[10];
  uint16_t type, machine;
  uint32_t version, entry, segments_offset, sections_offset, flags;
  uint16_t header_bytes, segment_bytes, segment_count, section_bytes, section_count;
};

struct Segment {
  uint32_t type, offset, address, physical_address, file_bytes, memory_bytes, flags, alignment;
};

struct Section {
  uint32_t name, type, flags, address, offset, bytes, link, info, alignment, entry_bytes;
};

struct DynamicEntry {
  uint32_t tag, value;
};

struct Symbol {
  uint32_t name, value, size;
  uint8_t info, visibility;
  uint16_t section;
};

struct Relocation {
  uint32_t address, info, addend;
};

enum SegmentType : uint32_t { kLoad = 1, kDynamic = 2, kNote = 4, kThreadLocal = 7, kRelro = 0x6474E552 };
enum Tag : uint32_t {
  kNeeded = 1,
  kPltBytes = 2,
  kHash = 4,
  kStrings = 5,
  kSymbols = 6,
  kRelocations = 7,
  kRelocationBytes = 8,
  kInit = 12,
  kTextRelocations = 22,
  kPlt = 23,
  kInitArray = 25,
  kInitArrayBytes = 27,
  kHexagonVersion = 0x70000001,
};
enum RelocationType : uint8_t { kGlobalData = 33, kJumpSlot = 34, kRelative = 35 };

constexpr uint32_t kDevicePage = 4096;
constexpr uint32_t kMaxImageBytes = 1U << 28;
constexpr uint32_t kStubBytes = 4U << 20;

// What an image's dynamic section leads to.
class Tables {
 public:
  explicit Tables(const Image& image) : image_(image) {}

  template <typename T>
  T* at(uint32_t address) const {
    return reinterpret_cast<T*>(image_.base + address);
  }
  const DynamicEntry* entries() const { return at<DynamicEntry>(image_.dynamic_address); }
  const DynamicEntry* entry(Tag tag) const {
    for (const DynamicEntry* next = entries(); next->tag != 0; ++next) {
      if (next->tag == tag) return next;
    }
    return nullptr;
  }
  uint32_t value(Tag tag) const { return entry(tag) != nullptr ? entry(tag)->value : 0; }
  const Symbol& symbol_at(uint32_t index) const { return at<Symbol>(value(kSymbols))[index]; }
  const char* text_at(uint32_t offset) const { return at<char>(value(kStrings) + offset); }
  uint32_t base() const { return reinterpret_cast<uintptr_t>(image_.base); }

 private:
  const Image& image_;
};

class Library : Tables {
 public:
  Library(const uint8_t* file, uint32_t bytes, Loading loading, Image& image)
      : Tables(image),
        file_(file),
        file_bytes_(bytes),
        is_skel_(loading == Loading::kAsSkel),
        made_(image = {}) {}

  Reply load() {
    const bool is_loaded = check_header() && check_segments() && map() && check_dynamic() &&
                           relocate(kRelocations, kRelocationBytes) && relocate(kPlt, kPltBytes) && patch();
    if (made_.base == nullptr) return reply_;
    uint8_t* end = reinterpret_cast<uint8_t*>(stubs_.end);
    made_.bytes = is_loaded ? whole_pages(reinterpret_cast<uint8_t*>(stubs_.next) - made_.base) : 0;
    unmap(made_.base + made_.bytes, end - made_.base - made_.bytes);
    return reply_;
  }

 private:
  bool need(bool condition, const char* complaint, const char* detail = "") {
    if (condition) return true;
    reply_.result = kOnDsp + kCannotLoad;
    log_to(reply_, complaint);
    log_to(reply_, detail);
    return false;
  }

  const FileHeader& header() const { return *reinterpret_cast<const FileHeader*>(file_); }
  const Segment& segment(uint32_t index) const {
    return reinterpret_cast<const Segment*>(file_ + header().segments_offset)[index];
  }
  bool in_file(uint32_t offset, uint32_t bytes) const { return uint64_t{offset} + bytes <= file_bytes_; }

  bool check_header() {
    constexpr uint32_t kMagic = 0x464C457F;
    constexpr uint16_t kSharedObject = 3;
    constexpr uint16_t kHexagon = 164;
    if (!need(in_file(0, sizeof(FileHeader)) && header().magic == kMagic && header().width == 1 &&
                  header().byte_order == 1 && header().type == kSharedObject && header().machine == kHexagon,
              "the file is no Hexagon shared library")) {
      return false;
    }
    const uint32_t level = (header().flags >> 4 & 0xF) * 10 + (header().flags & 0xF);
    return need(level <= device.architecture, "the library is built for a newer Hexagon than this one") &&
           need(in_file(header().segments_offset, header().segment_count * sizeof(Segment)),
                "the file is cut short");
  }

  bool check_segments() {
    constexpr uint32_t kPermissions[] = {5, 6};  // Read and execute, then read and write.
    uint32_t loads = 0;
    for (uint32_t i = 0; i < header().segment_count; ++i) {
      const Segment& part = segment(i);
      if (!need(part.type != kNote && part.type != kThreadLocal && part.type != kRelro,
                "the library has a note, thread-local or RELRO segment")) {
        return false;
      }
      if (part.type == kDynamic) made_.dynamic_address = part.address;
      if (part.type != kLoad) continue;
      if (!need(loads < 2 && part.flags == kPermissions[loads],
                "the library must load a code segment, then a data segment") ||
          !need(part.offset % kDevicePage == 0 && part.address % kDevicePage == 0,
                "cannot protect a segment that does not start on a 4 KiB boundary") ||
          !need(in_file(part.offset, part.file_bytes) && part.file_bytes <= part.memory_bytes &&
                    part.address >= made_.bytes &&
                    uint64_t{part.address} + part.memory_bytes < kMaxImageBytes,
                "the file is cut short, or its segments overlap")) {
        return false;
      }
      data_address_ = part.address;
      made_.bytes = part.address + part.memory_bytes;
      ++loads;
    }
    return need(loads == 2 && made_.dynamic_address != 0 && made_.dynamic_address < made_.bytes,
                "the library must have a code, a data and a dynamic segment");
  }

  // QEMU's pages may be larger than the device's, so the segments are copied. Room for stubs follows them.
  bool map() {
    made_.base = map_private(whole_pages(made_.bytes) + kStubBytes, kReadWriteExecute);
    if (!need(made_.base != nullptr, "there is no memory for the library")) return false;
    stubs_ = {at<uint32_t>(whole_pages(made_.bytes)), at<uint32_t>(whole_pages(made_.bytes) + kStubBytes)};
    for (uint32_t i = 0; i < header().segment_count; ++i) {
      const Segment& part = segment(i);
      if (part.type == kLoad)
        __builtin_memcpy(made_.base + part.address, file_ + part.offset, part.file_bytes);
    }
    return true;
  }

  bool needs_only_the_system() const {
    for (const DynamicEntry* next = entries(); next->tag != 0; ++next) {
      if (next->tag != kNeeded) continue;
      if (is_skel_ ||
          !(same_text(text_at(next->value), "libc.so") || same_text(text_at(next->value), "libgcc.so")))
        return false;
    }
    return true;
  }

  uint32_t resolve(const char* name) const {
    const uint32_t address = address_of_import(name);
    return address != 0 || is_skel_ ? address : address_of_c_function(name);
  }

  bool check_dynamic() {
    return need(value(kHexagonVersion) == 3, "the library lacks DT_HEXAGON_VER = 3") &&
           need(entry(kHash) != nullptr, "the library lacks DT_HASH") &&
           need(needs_only_the_system(), "the library needs another one") &&
           need(entry(kTextRelocations) == nullptr, "the library has text relocations") &&
           need(!is_skel_ || (entry(kInit) == nullptr && entry(kInitArray) == nullptr),
                "the library has static constructors");
  }

  bool relocate(Tag table, Tag table_bytes) {
    constexpr uint8_t kWeak = 2;
    for (uint32_t i = 0; i < value(table_bytes) / sizeof(Relocation); ++i) {
      const Relocation& relocation = at<Relocation>(value(table))[i];
      const uint32_t type = relocation.info & 0xFF;
      if (!need(type >= kGlobalData && type <= kRelative,
                "the library has a relocation of an unsupported type") ||
          !need(relocation.address >= data_address_ && relocation.address <= made_.bytes - 4,
                "the library has a relocation outside its data")) {
        return false;
      }
      uint32_t target = base();
      if (type != kRelative) {
        const Symbol& symbol = symbol_at(relocation.info >> 8);
        target = symbol.section != 0 ? base() + symbol.value : resolve(text_at(symbol.name));
        if (!need(target != 0 || symbol.info >> 4 == kWeak, "undefined symbol ", text_at(symbol.name))) {
          return false;
        }
      }
      *at<uint32_t>(relocation.address) = target + relocation.addend;
    }
    return true;
  }

  // The code segment holds constants too, so only the section headers tell where the instructions are.
  bool patch() {
    constexpr uint32_t kInstructions = 4;
    if (!need(in_file(header().sections_offset, header().section_count * sizeof(Section)),
              "the file is cut short")) {
      return false;
    }
    for (uint32_t i = 0; i < header().section_count; ++i) {
      const Section& section = reinterpret_cast<const Section*>(file_ + header().sections_offset)[i];
      if ((section.flags & kInstructions) == 0) continue;
      if (!need(uint64_t{section.address} + section.bytes <= data_address_,
                "the library has instructions outside its code segment") ||
          !need(patch_code(at<uint32_t>(section.address), section.bytes / 4, stubs_),
                "the library is too large for the emulator to patch its instructions")) {
        return false;
      }
    }
    if (device.models_memory != 0)
      tell_model(ModelNews::kLibrary, base(), base() + made_.bytes, reinterpret_cast<uintptr_t>(stubs_.end));
    return true;
  }

  const uint8_t* file_;
  uint32_t file_bytes_;
  bool is_skel_;
  Image& made_;
  uint32_t data_address_ = 0;
  StubSpace stubs_{};
  Reply reply_{};
};

}  // namespace

uint32_t Image::address_of(const char* name) const {
  const Tables tables(*this);
  const uint32_t symbol_count = tables.at<uint32_t>(tables.value(kHash))[1];
  for (uint32_t i = 0; i < symbol_count; ++i) {
    const Symbol& symbol = tables.symbol_at(i);
    if (symbol.section != 0 && same_text(tables.text_at(symbol.name), name))
      return tables.base() + symbol.value;
  }
  return 0;
}

void Image::construct() const {
  using Constructor = void();
  const Tables tables(*this);
  if (tables.entry(kInit) != nullptr) tables.at<Constructor>(tables.value(kInit))();
  for (uint32_t i = 0; i < tables.value(kInitArrayBytes) / sizeof(Constructor*); ++i)
    tables.at<Constructor*>(tables.value(kInitArray))[i]();
}

Reply load_library(int fd, uint32_t bytes, Loading loading, Image& image) {
  const uint8_t* file = map_read_only(fd, bytes);
  if (file == nullptr) return {.result = kOnDsp + kCannotLoad, .log = "the file is empty or cannot be read"};
  const Reply reply = Library(file, bytes, loading, image).load();
  unmap(file, bytes);
  return reply;
}

}  // namespace fastrpc_emulator
