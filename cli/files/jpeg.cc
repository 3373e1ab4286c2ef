#include <array>
#include <csetjmp>
#include <cstdio>

// These need FILE.
#include <jerror.h>
#include <jpeglib.h>

#include "console.h"
#include "files/picture.h"

namespace staffa::cli {
namespace {

// libjpeg reports errors by longjmp, so all that needs destroying lives here and not in `decode`.
class JpegDecoder {
 public:
  JpegDecoder() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = give_up;
    // libjpeg fills missing or damaged data with grey, and only warns. Its other warnings lose nothing.
    errors_.emit_message = [](j_common_ptr state, int level) {
      const int code = state->err->msg_code;
      if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                        code == JWRN_MUST_RESYNC)) {
        give_up(state);
      }
    };
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&state_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  Picture run(std::string_view file) {
    if (setjmp(on_error_) != 0) fail("it is not a readable JPEG: {}", message_.data());
    decode(file);
    return std::move(picture_);
  }

 private:
  [[noreturn]] static void give_up(j_common_ptr state) {
    auto& self = *static_cast<JpegDecoder*>(state->client_data);
    state->err->format_message(state, self.message_.data());
    std::longjmp(self.on_error_, 1);
  }

  void decode(std::string_view file) {
    constexpr int kExifMarker = JPEG_APP0 + 1;
    constexpr std::string_view kExifPrefix("Exif\0\0", 6);
    jpeg_create_decompress(&state_);
    jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&state_, kExifMarker, 0xFFFF);
    jpeg_read_header(&state_, TRUE);
    for (auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      if (std::string_view(reinterpret_cast<const char*>(marker->data), marker->data_length)
              .starts_with(kExifPrefix)) {
        picture_.read_orientation(std::span(marker->data, marker->data_length).subspan(kExifPrefix.size()));
      }
    }
    const bool is_cmyk = state_.num_components == 4;
    state_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    picture_.allocate(state_.image_width, state_.image_height);
    inks_.resize(size_t{picture_.width} * 4);
    jpeg_start_decompress(&state_);
    while (state_.output_scanline < state_.output_height) {
      uint8_t* rgb = &picture_.rgb[size_t{state_.output_scanline} * picture_.width * 3];
      JSAMPROW row = is_cmyk ? inks_.data() : rgb;
      jpeg_read_scanlines(&state_, &row, 1);
      if (is_cmyk) mix_inks(rgb);
    }
  }

  // Files store inks inverted, after Adobe's example.
  void mix_inks(uint8_t* rgb) const {
    for (size_t x = 0; x < picture_.width; ++x) {
      for (size_t c = 0; c < 3; ++c) {
        rgb[x * 3 + c] = static_cast<uint8_t>((inks_[x * 4 + c] * inks_[x * 4 + 3] + 127) / 255);
      }
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  std::vector<uint8_t> inks_;
  Picture picture_;
};

}  // namespace

Picture decode_jpeg(std::string_view file) { return JpegDecoder().run(file); }

}  // namespace staffa::cli
