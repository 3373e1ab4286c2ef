#include "cpu_runner.h"

namespace staffa::mnn {
namespace {

struct DestroyInterpreter {
  void operator()(Interpreter* interpreter) const { host().destroy_interpreter(interpreter); }
};

[[noreturn]] void fail_on_cpu() {
  throw Exception(STAFFA_UNSUPPORTED, "MNN's CPU cannot run the operators that Staffa left to it");
}

class CpuSession {
 public:
  // `results` are the values that it is to give.
  CpuSession(Interpreter* interpreter, const Piece& piece, const std::vector<const Value*>& results,
             int threads)
      : session_(create(interpreter, results, threads), {interpreter}) {
    if (!session_) fail_on_cpu();
    for (const Value* value : piece.values(Value::Role::kInput)) {
      Tensor* own = host().session_input(interpreter, session_.get(), value->name.c_str());
      if (own == nullptr) fail_on_cpu();
      own->description().tensor_array = value->tensor->description().tensor_array;
      inputs_.emplace_back(own, value->tensor);
    }
    host().resize_session(interpreter, session_.get());
    int status = 1;
    host().session_info(interpreter, session_.get(), kResizeStatus, &status);
    if (status != 0) fail_on_cpu();
    for (const Value* value : results) {
      Tensor* own = host().session_output(interpreter, session_.get(), value->name.c_str());
      if (own == nullptr || shape_of(*own) != shape_of(*value->tensor) ||
          type_of(*own) != type_of(*value->tensor))
        fail_on_cpu();
      outputs_.emplace_back(value->tensor, own);
    }
  }

  void run() const {
    copy(inputs_);
    if (host().run_session(session_.get_deleter().interpreter, session_.get()) != ErrorCode::kNone)
      fail_on_cpu();
    copy(outputs_);
  }

 private:
  struct Release {
    void operator()(InterpreterSession* session) const { host().release_session(interpreter, session); }
    Interpreter* interpreter;
  };
  // Each is where to, and then where from.
  using Copies = std::vector<std::pair<Tensor*, Tensor*>>;

  static InterpreterSession* create(Interpreter* interpreter, const std::vector<const Value*>& results,
                                    int threads) {
    return with_host_text([&]<typename Text>(Text*) {
      ScheduleConfig<Text> config{.threads = threads};
      for (const Value* value : results) config.saved_tensors.emplace_back(value->name.c_str());
      return host().create_session(interpreter, &config);
    });
  }

  static void copy(const Copies& copies) {
    for (const auto& [to, from] : copies) {
      // An input that is read only for its shape has no memory.
      if (plain_bytes(*to) > 0 && to->host != nullptr) host().fill(to, from);
    }
  }

  std::unique_ptr<InterpreterSession, Release> session_;
  Copies inputs_;
  Copies outputs_;
};

class CpuRunner final : public Runner {
 public:
  CpuRunner(const Piece& piece, int threads)
      : interpreter_(open(piece)),
        threads_(threads),
        session_(interpreter_.get(), piece, piece.values(Value::Role::kOutput), threads) {}

  void run(const Piece& /*piece*/) override { session_.run(); }
  void compute(const Piece& piece, const Value& value) override {
    CpuSession(interpreter_.get(), piece, {&value}, threads_).run();
  }

 private:
  using OwnInterpreter = std::unique_ptr<Interpreter, DestroyInterpreter>;

  static OwnInterpreter open(const Piece& piece) {
    const flatbuffers::DetachedBuffer net = piece.net(Piece::Reader::kMnn);
    OwnInterpreter interpreter(host().create_interpreter(net.data(), net.size()));
    if (!interpreter) fail_on_cpu();
    for (const SessionMode mode : {SessionMode::kRelease, SessionMode::kDeferResize})
      host().set_mode(interpreter.get(), mode);
    if (const std::string file = piece.external_file(); !file.empty())
      host().set_external_file(interpreter.get(), file.c_str(), 0);
    return interpreter;
  }

  OwnInterpreter interpreter_;
  int threads_;
  CpuSession session_;
};

}  // namespace

std::unique_ptr<Runner> make_cpu_runner(const Piece& piece, int threads) {
  return std::make_unique<CpuRunner>(piece, threads);
}

}  // namespace staffa::mnn
