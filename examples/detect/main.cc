// A camera loop: NV21 frames go through a YOLOX model, and come out as PNG files with boxes drawn on them.
#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "canvas.h"
#include "staffa/staffa.hpp"

namespace {

constexpr std::string_view kUsage =
    "Usage: detect MODEL FRAMES WIDTH HEIGHT FOLDER [ROTATION [RUNTIMES]]\n"
    "FRAMES holds full-range NV21 frames, one after another. From a video:\n"
    "  ffmpeg -i video.mp4 -vf scale=out_range=full -pix_fmt nv21 -f rawvideo frames.nv21\n"
    "ROTATION is the clockwise turn that makes them upright. Each line of output is a frame's number, a "
    "class,\n"
    "a score, and a box's left, top, right and bottom in the frame.\n";

int32_t parse_number(const std::string& text) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw std::runtime_error(text + " is no whole number");
  }
  return number;
}

staffa::Model open_detector(const std::string& path) {
  staffa::Model model = staffa::Model::open(path);
  if (model.inputs().size() != 1) throw std::runtime_error("a YOLOX model has one input");
  if (model.inputs()[0]->preparation == nullptr) {
    // As YOLOX was trained: BGR from 0 to 255, between grey bars.
    auto preparation = staffa::defaults<staffa_preparation>();
    preparation.bgr = 1;
    preparation.fit = STAFFA_FIT_LETTERBOX;
    preparation.letterbox_fill = 114;
    model.set_preparation(model.inputs()[0]->name, preparation);
  }
  return model;
}

// A turned frame swaps the corners.
Detection mapped(const Detection& box, const staffa_transform& map) {
  const auto [left, right] =
      std::minmax({map.xx * box.left + map.xy * box.top, map.xx * box.right + map.xy * box.bottom});
  const auto [top, bottom] =
      std::minmax({map.yx * box.left + map.yy * box.top, map.yx * box.right + map.yy * box.bottom});
  return {left + map.x0, top + map.y0, right + map.x0, bottom + map.y0, box.score, box.label};
}

std::vector<Detection> detect(staffa::Session& session, const staffa_frame& frame) {
  constexpr float kLeastScore = 0.35F;
  constexpr float kMostOverlap = 0.45F;
  const staffa_transform to_frame = session.set_frame(0, frame);
  session.run();
  const int64_t* input_shape = session.inputs()[0]->shape;
  const staffa_tensor head = session.output(0);
  const int64_t row_size = head.rank == 3 ? head.shape[2] : 0;
  std::vector<Detection> boxes = suppress(
      decode_yolox(staffa::elements<float>(head), row_size, input_shape[3], input_shape[2], kLeastScore),
      kMostOverlap);
  for (Detection& box : boxes) box = mapped(box, to_frame);
  return boxes;
}

void run(const std::vector<std::string>& arguments) {
  auto frame = staffa::defaults<staffa_frame>();
  frame.format = STAFFA_PIXELS_NV21;
  frame.width = parse_number(arguments[2]);
  frame.height = parse_number(arguments[3]);
  frame.rotation = arguments.size() > 5 ? parse_number(arguments[5]) : 0;
  if (frame.width <= 0 || frame.height <= 0 || frame.width % 2 != 0 || frame.height % 2 != 0) {
    throw std::runtime_error("the width and the height must be even and above 0");
  }
  std::ifstream camera(arguments[1], std::ios::binary);
  if (!camera) throw std::runtime_error("cannot read " + arguments[1]);
  staffa::Session session(open_detector(arguments[0]),
                          {.runtimes = arguments.size() > 6 ? arguments[6] : "cpu"});
  if (!session.notes().empty()) std::cerr << session.notes() << '\n';
  const std::filesystem::path folder = arguments[4];
  std::filesystem::create_directories(folder);

  const int64_t pixels = int64_t{frame.width} * frame.height;
  std::vector<char> memory(pixels * 3 / 2);
  frame.planes[0] = memory.data();
  frame.planes[1] = memory.data() + pixels;
  for (int number = 0; camera.read(memory.data(), std::ssize(memory)); ++number) {
    Canvas canvas(frame);
    for (const Detection& box : detect(session, frame)) {
      std::cout << number << ' ' << box.label << ' ' << box.score << ' ' << box.left << ' ' << box.top << ' '
                << box.right << ' ' << box.bottom << '\n';
      canvas.outline(box);
    }
    canvas.save_png(folder / ("frame" + std::to_string(number) + ".png"));
  }
  if (camera.gcount() > 0) {
    throw std::runtime_error("the last frame is cut short; are the width and the height right?");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6 || argc > 8) {
    std::cerr << kUsage;
    return 2;
  }
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "detect: " << error.what() << '\n';
    return 1;
  }
}
