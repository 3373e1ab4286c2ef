#include "info.h"
#include "methods.h"

namespace staffa::jni {
namespace {

SessionRef session_at(jlong handle) { return SessionRef(from_handle<staffa_session>(handle)); }

// A Java tensor. One with no buffer has only a type, and one with no strides is dense.
class GivenTensor {
 public:
  GivenTensor(JNIEnv* env, jint type, jlongArray shape, jlongArray strides, jobject buffer)
      : type_(type),
        shape_(numbers_of(env, shape)),
        strides_(strides != nullptr ? numbers_of(env, strides) : std::vector<int64_t>()),
        memory_(buffer != nullptr ? memory_of(env, buffer) : std::span<std::byte>()) {}

  staffa_tensor view() const {
    staffa_tensor made = tensor(type_, shape_, memory_.data(), memory_.size());
    if (!strides_.empty()) made.byte_strides = strides_.data();
    return made;
  }

 private:
  staffa_type type_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  std::span<std::byte> memory_;
};

// Java allocates a tensor of this type and shape, and then has the memory copied into it.
jbyteArray lend(JNIEnv* env, const staffa_tensor& view) {
  return Message().number(view.type).numbers({view.shape, view.rank}).number(to_handle(view.data)).send(env);
}

void check_runtime(JNIEnv* env, jbyteArray name) {
  const Model nothing = Builder(17).input("x", STAFFA_FLOAT32, {}).output("x").finish();
  const Session session(nothing, {.runtimes = text_of(env, name), .threads = 1});
}

jlong create_session(JNIEnv* env, jlong model, jbyteArray runtimes, jint threads, jbyteArray outputs,
                     jbyteArray profile, jbyteArray priority, jint timeout_ms, jbyteArray cache_folder,
                     jbyteArray buffer_type, jboolean checks_inputs, jobject cancel) {
  const Texts output_names(env, outputs);
  const std::string runtime_names = text_of(env, runtimes);
  const std::string profile_name = text_of(env, profile);
  const std::string priority_name = text_of(env, priority);
  const std::string folder = text_of(env, cache_folder);
  const std::string type_name = text_of(env, buffer_type);
  auto options = defaults<staffa_session_options>();
  options.runtimes = runtime_names.c_str();
  options.threads = threads;
  options.outputs = output_names.data();
  options.output_count = output_names.size();
  options.performance_profile = profile_name.c_str();
  options.priority = priority_name.c_str();
  options.timeout_ms = timeout_ms;
  options.cache_folder = folder.empty() ? nullptr : folder.c_str();
  options.buffer_type = type_name.c_str();
  options.cancel = reinterpret_cast<const int32_t*>(memory_of(env, cancel).data());
  options.no_input_check = checks_inputs == JNI_TRUE ? 0 : 1;
  staffa_session* session = nullptr;
  check(staffa_session_create(from_handle<staffa_model>(model), &options, &session));
  return to_handle(session);
}

void release_session(JNIEnv* /*env*/, jlong session) { staffa_session_release(session_at(session).get()); }

jbyteArray session_ports(JNIEnv* env, jlong session) {
  return ports_message(*staffa_session_get_info(session_at(session).get())).send(env);
}

jbyteArray notes(JNIEnv* env, jlong session) { return java_bytes(env, session_at(session).notes()); }
jbyteArray hardware(JNIEnv* env, jlong session) { return java_bytes(env, session_at(session).hardware()); }

template <auto kTake>
void give_tensor(JNIEnv* env, jlong session, jint index, jint type, jlongArray shape, jlongArray strides,
                 jobject buffer) {
  (session_at(session).*kTake)(index, GivenTensor(env, type, shape, strides, buffer).view());
}

template <auto kAction>
void act(JNIEnv* /*env*/, jlong session) {
  (session_at(session).*kAction)();
}

template <auto kReport>
jbyteArray report(JNIEnv* env, jlong session) {
  return report_message((session_at(session).*kReport)()).send(env);
}

jbyteArray lend_output(JNIEnv* env, jlong session, jint index) {
  return lend(env, session_at(session).output(index));
}

jbyteArray lend_state(JNIEnv* env, jlong session, jint index) {
  return lend(env, session_at(session).read_state(index));
}

}  // namespace

std::vector<Method> session_methods() {
  return {method<check_runtime>("checkRuntime"),
          method<create_session>("createSession"),
          method<release_session>("releaseSession"),
          method<session_ports>("sessionPorts"),
          method<notes>("notes"),
          method<hardware>("hardware"),
          method<give_tensor<&SessionRef::bind_input>>("bindInput"),
          method<give_tensor<&SessionRef::bind_output>>("bindOutput"),
          method<give_tensor<&SessionRef::write_state>>("writeState"),
          method<act<&SessionRef::prepare>>("prepare"),
          method<act<&SessionRef::warm_up>>("warmUp"),
          method<act<&SessionRef::run>>("run"),
          method<act<&SessionRef::reset_state>>("resetState"),
          method<report<&SessionRef::describe>>("describe"),
          method<report<&SessionRef::profile>>("profile"),
          method<lend_output>("lendOutput"),
          method<lend_state>("lendState")};
}

}  // namespace staffa::jni
