#include "formats/dlc/dlc.h"
#include "formats/dlc/layers.h"
#include "formats/zip.h"

namespace staffa::dlc {
namespace {

constexpr std::string_view kMagic = "\xD5\x0A";
constexpr size_t kHeaderBytes = 8;

Metadata read_metadata(const SharedBytes& text) {
  Metadata metadata;
  for (const std::string& line : split(text.text(), '\n')) {
    const size_t mark = line.find('=');
    if (mark != std::string::npos && is_plain_utf8(line.substr(0, mark)))
      metadata["dlc." + line.substr(0, mark)] = line.substr(mark + 1);
  }
  return metadata;
}

SharedBytes after_header(const SharedBytes& member) {
  require(member.bytes.size() >= 2 * kHeaderBytes && member.text().starts_with(kMagic),
          "one of its members is damaged");
  return member.slice(member.bytes.subspan(kHeaderBytes));
}

}  // namespace

std::optional<ModelFile> read(const SharedBytes& archive, const ReadOptions& options) {
  const auto member = [&](std::string_view name) {
    return zip_member(archive, name, options.verify_checksum);
  };
  const std::optional<SharedBytes> graph = member("model");
  const std::optional<SharedBytes> notes = member("dlc.metadata");
  if (!graph || (!notes && !graph->text().starts_with(kMagic))) return std::nullopt;

  const std::string_view header = graph->text();
  const bool has_header = header.size() >= kHeaderBytes && header.starts_with(kMagic);
  const int format = has_header ? static_cast<uint8_t>(header[2]) | static_cast<uint8_t>(header[3]) << 8 : 0;
  if (format != 3 && format != 4) {
    fail(Status::kUnsupported, "it is a DLC of ", has_header ? concat("format ", format) : "an early format",
         ", and Staffa reads formats 3 and 4, which SNPE 1.35 to 2.19 write. Convert the source model to "
         "ONNX instead");
  }
  const std::optional<SharedBytes> weights = member("model.params");
  require(weights.has_value(), "it is a DLC without its member 'model.params'");

  LayerModel model(options);
  (format == 3 ? read_format3 : read_format4)(FlatTable::root(after_header(*graph)), after_header(*weights),
                                              model);
  model.source.metadata = read_metadata(notes.value_or(SharedBytes()));
  model.source.metadata["dlc.format"] = std::to_string(format);
  return std::move(model).import();
}

}  // namespace staffa::dlc
