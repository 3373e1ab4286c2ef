#include <png.h>

#include <csetjmp>
#include <new>

#include "console.h"
#include "files/picture.h"

namespace staffa::cli {
namespace {

// libpng reports errors by longjmp, so all that needs destroying lives here and not in `decode`.
class PngDecoder {
 public:
  explicit PngDecoder(std::string_view file)
      : unread_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  Picture run() {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) fail("it is not a readable PNG: {}", printable(message_));
    decode();
    return std::move(picture_);
  }

 private:
  static void give_up(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep to, size_t count) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "the file is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
  }

  void decode() {
    png_set_read_fn(png_, this, read);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    picture_.allocate(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < picture_.height; ++y) {
        png_read_row(png_, &picture_.rgb[y * picture_.width * 3], nullptr);
      }
    }
    png_read_end(png_, info_);
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &exif_size, &exif) != 0) picture_.read_orientation({exif, exif_size});
  }

  std::string_view unread_;
  std::string message_;
  png_structp png_;
  png_infop info_;
  Picture picture_;
};

}  // namespace

Picture decode_png(std::string_view file) { return PngDecoder(file).run(); }

}  // namespace staffa::cli
