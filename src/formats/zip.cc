#include "formats/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cstring>

#include "base/error.h"

namespace staffa {
namespace {

// The places of fields in the record that ends an archive, in a directory entry, and in a member's own
// header.
enum ZipEnd : uint8_t { kDirectoryStart = 16 };
enum ZipEntry : uint8_t {
  kFlags = 8,
  kMethod = 10,
  kChecksum = 16,
  kStoredSize = 20,
  kFullSize = 24,
  kNameSize = 28,
  kExtraSize = 30,
  kCommentSize = 32,
  kHeaderStart = 42,
  kEntryBytes = 46
};
enum ZipHeader : uint8_t { kOwnNameSize = 26, kOwnExtraSize = 28, kHeaderBytes = 30 };

SharedBytes part_of(const SharedBytes& archive, size_t start, size_t size) {
  require(start <= archive.bytes.size() && size <= archive.bytes.size() - start,
          "its ZIP archive is damaged or cut short");
  return archive.slice(archive.bytes.subspan(start, size));
}

template <typename T>
size_t number_at(const SharedBytes& archive, size_t start) {
  T number = 0;
  std::memcpy(&number, part_of(archive, start, sizeof(T)).bytes.data(), sizeof(T));
  return number;
}

SharedBytes inflated(const SharedBytes& stored, size_t size) {
  constexpr size_t kBestRatio = 1032;
  require(size / kBestRatio <= stored.bytes.size(), "its ZIP archive is damaged");
  if (size > UINT32_MAX) fail(Status::kUnsupported, "it is compressed and holds over 4 GiB; store it plain");
  const auto buffer = std::make_shared<AlignedBuffer>(size);
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(stored.bytes.data()),
                  .avail_in = static_cast<uInt>(stored.bytes.size()),
                  .next_out = buffer->as<Bytef>(),
                  .avail_out = static_cast<uInt>(size)};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const int result = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  require(result == Z_STREAM_END && stream.avail_out == 0, "its ZIP archive is damaged");
  return {buffer, {buffer->data(), size}};
}

// A member's full size, its stored size and where its header starts. SNPE writes ZIP64 however small the file
// is: a field of all ones has its value in an extra field.
std::array<size_t, 3> extent_of(const SharedBytes& archive, size_t entry) {
  constexpr size_t kZip64Field = 1;
  std::array extent = {number_at<uint32_t>(archive, entry + kFullSize),
                       number_at<uint32_t>(archive, entry + kStoredSize),
                       number_at<uint32_t>(archive, entry + kHeaderStart)};
  size_t extra = entry + kEntryBytes + number_at<uint16_t>(archive, entry + kNameSize);
  const size_t end = extra + number_at<uint16_t>(archive, entry + kExtraSize);
  while (extra < end && number_at<uint16_t>(archive, extra) != kZip64Field)
    extra += 4 + number_at<uint16_t>(archive, extra + 2);
  extra += 4;
  for (size_t& number : extent) {
    if (number != UINT32_MAX) continue;
    require(extra + sizeof(uint64_t) <= end, "its ZIP archive is damaged");
    number = number_at<uint64_t>(archive, extra);
    extra += sizeof(uint64_t);
  }
  return extent;
}

size_t first_entry(const SharedBytes& archive, size_t end) {
  constexpr size_t kPointerBeforeEnd = 12;
  constexpr size_t kWideDirectoryStart = 48;
  const size_t entry = number_at<uint32_t>(archive, end + kDirectoryStart);
  if (entry != UINT32_MAX) return entry;
  return number_at<uint64_t>(archive,
                             number_at<uint64_t>(archive, end - kPointerBeforeEnd) + kWideDirectoryStart);
}

SharedBytes read_member(const SharedBytes& archive, size_t entry, bool verify_checksum) {
  const size_t method = number_at<uint16_t>(archive, entry + kMethod);
  const auto [size, stored_size, header] = extent_of(archive, entry);
  if ((number_at<uint16_t>(archive, entry + kFlags) & 1) != 0) fail(Status::kUnsupported, "it is encrypted");
  if (method != 0 && method != Z_DEFLATED)
    fail(Status::kUnsupported, "ZIP's compression method ", method, " is not supported");
  const size_t start = header + kHeaderBytes + number_at<uint16_t>(archive, header + kOwnNameSize) +
                       number_at<uint16_t>(archive, header + kOwnExtraSize);
  SharedBytes member = part_of(archive, start, stored_size);
  if (method == Z_DEFLATED) member = inflated(member, size);
  require(!verify_checksum || crc32_z(0, reinterpret_cast<const Bytef*>(member.bytes.data()),
                                      member.bytes.size()) == number_at<uint32_t>(archive, entry + kChecksum),
          "it is damaged: its checksum does not match");
  return member;
}

}  // namespace

std::optional<SharedBytes> zip_member(const SharedBytes& archive, std::string_view name,
                                      bool verify_checksum) {
  const size_t end = archive.text().rfind("PK\5\6");
  require(end != std::string_view::npos, "its ZIP archive is cut short");
  size_t entry = first_entry(archive, end);
  while (part_of(archive, entry, 4).text() == "PK\1\2") {
    const size_t name_size = number_at<uint16_t>(archive, entry + kNameSize);
    if (part_of(archive, entry + kEntryBytes, name_size).text() == name) {
      return with_context([&] { return "member " + quote(name); },
                          [&] { return read_member(archive, entry, verify_checksum); });
    }
    entry += kEntryBytes + name_size + number_at<uint16_t>(archive, entry + kExtraSize) +
             number_at<uint16_t>(archive, entry + kCommentSize);
  }
  return std::nullopt;
}

}  // namespace staffa
