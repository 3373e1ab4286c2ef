#include <new>

#include "info.h"
#include "methods.h"

namespace staffa::jni {
namespace {

staffa_model* model_at(jlong handle) { return from_handle<staffa_model>(handle); }

// The elements of a byte array, which are only read.
class BorrowedBytes {
 public:
  BorrowedBytes(JNIEnv* env, jbyteArray array)
      : env_(env), array_(array), data_(env->GetByteArrayElements(array, nullptr)) {
    if (data_ == nullptr) throw std::bad_alloc();
  }
  ~BorrowedBytes() { env_->ReleaseByteArrayElements(array_, data_, JNI_ABORT); }
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;

  const jbyte* data() const { return data_; }

 private:
  JNIEnv* env_;
  jbyteArray array_;
  jbyte* data_;
};

jbyteArray version(JNIEnv* env) { return java_bytes(env, staffa_version()); }

jlong open_model(JNIEnv* env, jbyteArray source, jboolean is_path, jbyteArray outputs, jbyteArray signature,
                 jbyteArray udo_libraries, jbyteArray udo_configs) {
  const Texts output_names(env, outputs);
  const Texts libraries(env, udo_libraries);
  const Texts configs(env, udo_configs);
  const std::string signature_name = text_of(env, signature);
  auto options = defaults<staffa_open_options>();
  options.outputs = output_names.data();
  options.output_count = output_names.size();
  options.udo_libraries = libraries.data();
  options.udo_library_count = libraries.size();
  options.udo_configs = configs.data();
  options.udo_config_count = configs.size();
  options.signature = signature_name.c_str();
  staffa_model* model = nullptr;
  if (is_path == JNI_TRUE) {
    check(staffa_model_open_file(text_of(env, source).c_str(), &options, &model));
  } else {
    const BorrowedBytes bytes(env, source);
    check(staffa_model_open_bytes(bytes.data(), env->GetArrayLength(source), &options, &model));
  }
  return to_handle(model);
}

void release_model(JNIEnv* /*env*/, jlong model) { staffa_model_release(model_at(model)); }

void save_model(JNIEnv* env, jlong model, jbyteArray path) {
  check(staffa_model_save(model_at(model), text_of(env, path).c_str()));
}

jbyteArray model_ports(JNIEnv* env, jlong model) {
  return ports_message(*staffa_model_get_info(model_at(model))).send(env);
}

jboolean is_quantized(JNIEnv* /*env*/, jlong model) {
  return staffa_model_get_info(model_at(model))->is_quantized != 0 ? JNI_TRUE : JNI_FALSE;
}

jbyteArray metadata(JNIEnv* env, jlong model) {
  const staffa_model_info& info = *staffa_model_get_info(model_at(model));
  Message message;
  for (const staffa_metadata* entry : std::span(info.metadata, info.metadata_count))
    message.text(entry->key).text({entry->value, entry->value_size});
  return message.send(env);
}

jbyteArray layer_outputs(JNIEnv* env, jlong model, jbyteArray layer) {
  const std::string name = text_of(env, layer);
  Message message;
  for (size_t index = 0;; ++index) {
    const char* tensor = nullptr;
    check(staffa_model_get_layer_output(model_at(model), name.c_str(), index, &tensor));
    if (tensor == nullptr) return message.send(env);
    message.text(tensor);
  }
}

// `shapes` has each input's rank and then its sizes.
void set_input_shapes(JNIEnv* env, jlong model, jbyteArray inputs, jlongArray shapes) {
  const Texts names(env, inputs);
  const std::vector<int64_t> numbers = numbers_of(env, shapes);
  std::vector<staffa_input_shape> list;
  for (size_t next = 0; next < numbers.size(); next += list.back().rank + 1)
    list.push_back({names.at(list.size()), static_cast<size_t>(numbers[next]), numbers.data() + next + 1});
  check(staffa_model_set_input_shapes(model_at(model), list.data(), list.size()));
}

void set_preparation(JNIEnv* env, jlong model, jbyteArray input, jfloatArray mean, jfloatArray deviation,
                     jboolean is_bgr, jint fit, jint layout, jint letterbox_fill) {
  auto preparation = defaults<staffa_preparation>();
  env->GetFloatArrayRegion(mean, 0, 3, preparation.mean);
  env->GetFloatArrayRegion(deviation, 0, 3, preparation.deviation);
  preparation.bgr = is_bgr;
  preparation.fit = fit;
  preparation.layout = layout;
  preparation.letterbox_fill = letterbox_fill;
  check(staffa_model_set_preparation(model_at(model), text_of(env, input).c_str(), &preparation));
}

// `pairs` has each output and then its input.
void add_states(JNIEnv* env, jlong model, jbyteArray pairs, jlong capacity) {
  const Texts names(env, pairs);
  std::vector<staffa_state_pair> list;
  for (size_t i = 0; i < names.size(); i += 2) list.push_back({names.at(i), names.at(i + 1)});
  check(staffa_model_add_states(model_at(model), list.data(), list.size(), capacity));
}

void put_channels_last(JNIEnv* env, jlong model, jbyteArray kept) {
  const Texts names(env, kept);
  check(staffa_model_put_channels_last(model_at(model), names.data(), names.size()));
}

void check_udo_library(JNIEnv* env, jbyteArray path) { Builder(17).udo_library(text_of(env, path)); }

}  // namespace

std::vector<Method> model_methods() {
  return {method<version>("version"),
          method<open_model>("openModel"),
          method<release_model>("releaseModel"),
          method<save_model>("saveModel"),
          method<model_ports>("modelPorts"),
          method<is_quantized>("isQuantized"),
          method<metadata>("metadata"),
          method<layer_outputs>("layerOutputs"),
          method<set_input_shapes>("setInputShapes"),
          method<set_preparation>("setPreparation"),
          method<add_states>("addStates"),
          method<put_channels_last>("putChannelsLast"),
          method<check_udo_library>("checkUdoLibrary")};
}

}  // namespace staffa::jni
