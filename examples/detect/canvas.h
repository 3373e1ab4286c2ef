// An RGB copy of a camera frame, to draw on and save.
#pragma once

#include <string>
#include <vector>

#include "staffa/staffa.h"
#include "yolox.h"

class Canvas {
 public:
  // Of a packed NV21 frame.
  explicit Canvas(const staffa_frame& frame);

  void outline(const Detection& box);
  void save_png(const std::string& path) const;

 private:
  int width_;
  int height_;
  std::vector<uint8_t> rgb_;
};
