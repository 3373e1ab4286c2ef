#include <algorithm>

#include "api/boundary.h"
#include "api/handles.h"
#include "base/paths.h"
#include "formats/stf/stf.h"

using namespace staffa;
using namespace staffa::c_api;

namespace {

ReadOptions to_read_options(const staffa_open_options& options) {
  ReadOptions read{.outputs = texts(options.outputs, options.output_count, "outputs"),
                   .verify_checksum = options.skip_checksum == 0,
                   .access = options.map_files != 0 ? FileAccess::kMapped : FileAccess::kCopied,
                   .signature = options.signature != nullptr ? options.signature : ""};
  size_t number = 0;
  for (const std::string& json : texts(options.udo_configs, options.udo_config_count, "udo_configs")) {
    ++number;
    with_context([&] { return concat("UDO config ", number); },
                 [&] { read.user_operators.add_config(json); });
  }
  for (const std::string& path : texts(options.udo_libraries, options.udo_library_count, "udo_libraries"))
    read.user_operators.add_library(path);
  return read;
}

uint8_t in_range(int32_t value, int32_t highest, const char* name) {
  if (value < 0 || value > highest) {
    fail(Status::kInvalidArgument, "'", name, "' is 0 to ", highest, ", not ", value);
  }
  return static_cast<uint8_t>(value);
}

Preparation to_preparation(const staffa_preparation& given) {
  Preparation preparation{.bgr = given.bgr != 0,
                          .fit = static_cast<Fit>(in_range(given.fit, STAFFA_FIT_LETTERBOX, "fit")),
                          .letterbox_fill = in_range(given.letterbox_fill, UINT8_MAX, "letterbox_fill")};
  if (in_range(given.layout, STAFFA_LAYOUT_NHWC, "layout") == STAFFA_LAYOUT_NHWC) {
    preparation.layout = ImageLayout::kChannelsLast;
  }
  std::ranges::copy(given.mean, preparation.mean.begin());
  if (std::ranges::count(given.deviation, 0.0F) < 3) {
    std::ranges::copy(given.deviation, preparation.deviation.begin());
  }
  return preparation;
}

}  // namespace

staffa_status staffa_model_open_file(const char* path, const staffa_open_options* options,
                                     staffa_model** model) {
  return guarded([&] {
    staffa_model*& opened = result(model, "model");
    opened =
        new staffa_model(Model::open(path_from(text(path, "path")), to_read_options(read_struct(options))));
  });
}

staffa_status staffa_model_open_bytes(const void* bytes, size_t size, const staffa_open_options* options,
                                      staffa_model** model) {
  return guarded([&] {
    staffa_model*& opened = result(model, "model");
    const staffa_open_options given = read_struct(options);
    const auto source = array(static_cast<const std::byte*>(bytes), size, "bytes");
    const SharedBytes kept =
        given.borrow_bytes != 0 ? SharedBytes{nullptr, source} : SharedBytes::copy_of(source);
    const ReadOptions read = to_read_options(given);
    opened = new staffa_model(with_context([] { return "model"; }, [&] { return Model::open(kept, read); }));
  });
}

void staffa_model_release(staffa_model* model) { delete model; }

staffa_status staffa_model_save(const staffa_model* model, const char* path) {
  return guarded([&] { required(model, "model").model.save(path_from(text(path, "path"))); });
}

staffa_status staffa_model_write(const staffa_model* model,
                                 staffa_status (*write)(void*, const void*, size_t), void* user) {
  return guarded([&] {
    if (write == nullptr) fail(Status::kInvalidArgument, "'write' is null");
    stf::write(required(model, "model").model.contents(), [&](std::span<const std::byte> bytes) {
      const staffa_status answer = bytes.empty() ? STAFFA_OK : write(user, bytes.data(), bytes.size());
      if (answer != STAFFA_OK) fail(static_cast<Status>(answer), "the callback stopped the writing");
    });
  });
}

const staffa_model_info* staffa_model_get_info(const staffa_model* model) {
  return model != nullptr ? model->info->get() : nullptr;
}

staffa_status staffa_model_set_input_shapes(staffa_model* model, const staffa_input_shape* shapes,
                                            size_t count) {
  return guarded([&] {
    std::map<std::string, Shape> by_name;
    for (const staffa_input_shape& given : array(shapes, count, "shapes")) {
      Shape& shape = by_name[text(given.input, "input")] = {};
      for (const int64_t size : array(given.shape, given.rank, "shape")) {
        shape.push_back(std::max(size, Dimension::kUnknown));
      }
    }
    required(model, "model").model.set_input_shapes(by_name);
    model->describe();
  });
}

staffa_status staffa_model_set_preparation(staffa_model* model, const char* input,
                                           const staffa_preparation* preparation) {
  return guarded([&] {
    const staffa_preparation given = read_struct(&required(preparation, "preparation"));
    required(model, "model")
        .model.set_preparation(text(input, "input"), to_preparation(given),
                               given.layout == STAFFA_LAYOUT_FROM_SHAPE);
    model->describe();
  });
}

staffa_status staffa_model_put_channels_last(staffa_model* model, const char* const* kept, size_t count) {
  return guarded([&] {
    required(model, "model").model.put_channels_last(texts(kept, count, "kept"));
    model->describe();
  });
}

staffa_status staffa_model_set_metadata(staffa_model* model, const char* key, const void* value,
                                        size_t size) {
  return guarded([&] {
    const std::span<const char> bytes = array(static_cast<const char*>(value), size, "value");
    required(model, "model").model.set_metadata(text(key, "key"), {bytes.begin(), bytes.end()});
    model->describe();
  });
}

staffa_status staffa_model_get_layer_output(const staffa_model* model, const char* layer, size_t index,
                                            const char** tensor) {
  return guarded([&] {
    const char*& found = result(tensor, "tensor");
    const std::vector<const std::string*> names =
        required(model, "model").model.outputs_of_layer(text(layer, "layer"));
    if (index < names.size()) found = names[index]->c_str();
  });
}
