// A protobuf message whose accessors check the wire type, which protozero leaves to its caller.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace staffa::onnx {

class Message {
 public:
  explicit Message(const SharedBytes& bytes)
      : file_(bytes), reader_(bytes.text().data(), bytes.text().size()) {}

  // Moves to the next field. The caller then reads or skips it.
  bool next() { return reader_.next(); }
  uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  std::string text() { return std::string(bytes().text()); }
  Message message() { return Message(bytes()); }
  SharedBytes bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return file_.slice(std::as_bytes(std::span(view.data(), view.size())));
  }

  // Of a StringStringEntryProto.
  std::pair<std::string, std::string> entry() {
    std::pair<std::string, std::string> pair;
    for (Message fields = message(); fields.next();) {
      if (const uint32_t number = fields.field(); number == 1 || number == 2) {
        (number == 1 ? pair.first : pair.second) = fields.text();
      } else {
        fields.skip();
      }
    }
    return pair;
  }

  // A repeated field may come packed, or an element at a time.
  void append_to(std::vector<int64_t>& out) {
    if (!is_packed()) return out.push_back(integer());
    for (const int64_t value : reader_.get_packed_int64()) out.push_back(value);
  }
  void append_to(std::vector<float>& out) {
    if (!is_packed()) return out.push_back(real());
    for (const float value : reader_.get_packed_float()) out.push_back(value);
  }
  void append_to(std::vector<double>& out) {
    if (!is_packed()) return out.push_back(expect(Wire::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) out.push_back(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& expect(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  SharedBytes file_;
  protozero::pbf_reader reader_;
};

}  // namespace staffa::onnx
