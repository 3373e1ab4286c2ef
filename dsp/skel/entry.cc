// The one function that the skel exports, and the state behind each handle.
#include "skel/program.h"
#include "skel/resources.h"

namespace staffa::dsp {
namespace {

// FastRPC's results.
constexpr int kSuccess = 0;
constexpr int kNoMemory = static_cast<int>(0x80000402);
constexpr int kBadArgument = static_cast<int>(0x8000040E);
constexpr int kUnsupported = static_cast<int>(0x80000414);

constexpr uint32_t kOpenScalars = 0x00020001;
constexpr uint32_t kCloseScalars = 0x01000010;
constexpr uint32_t kWithoutAttributes = 0x1FFFFFFF;

union Argument {
  Buffer buffer;
  uint64_t handle;
};
static_assert(sizeof(Argument) == 8);

// The host makes one call at a time on a handle.
class Connection : public OnHeap {
 public:
  Connection() = default;
  ~Connection() {
    while (programs_ != nullptr) remove(programs_);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Reply hello(const HelloRequest& request) {
    const Status status =
        request.protocol_version == kProtocolVersion ? pool_.start() : Status::kWrongVersion;
    return {.status = status,
            .value = kProtocolVersion,
            .workers = pool_.count(),
            .greeting = {.vtcm_bytes = total_vtcm_bytes(),
                         .level = __HEXAGON_ARCH__,
                         .has_matrix_unit = may_have_matrix_unit()}};
  }

  Reply load(const LoadRequest& request, const Buffer& residents, const Buffer& commands) {
    if (pool_.count() == 0) return {Status::kWrongVersion};
    auto* program = new Program(++last_number_, request);
    if (program == nullptr) return {Status::kNoMemory};
    program->next = programs_;
    programs_ = program;
    const Reply reply = program->load(residents, commands, libraries_, pool_);
    if (reply.status != Status::kOk) remove(programs_);
    return reply;
  }

  Reply run(const RunRequest& request, const Buffer& places, const Buffers& inputs, const Buffers& outputs) {
    Program* program = link_to(request.program);
    if (program == nullptr) return {Status::kBadRequest};
    const uint64_t start = core_cycles();
    if (!program->bind_residents(places, pinned) ||
        !program->bind_state(request.state, pinned.find(request.state.pinned))) {
      return {Status::kBadRequest};
    }
    const bool holds_vote = clocks_.vote(request.vote);
    const CallerPriority caller(request.priority_change);
    pool_.follow_caller();
    if (request.shares_memory != 0) drop_all_cached_lines();
    Reply reply = program->run(request, inputs, outputs, pool_, matrix_power_);
    if (request.shares_memory != 0) drop_all_cached_lines();
    reply.priority = pool_.priority();
    reply.holds_vote = holds_vote;
    reply.cycles = core_cycles() - start;
    return reply;
  }

  Reply unload(const ReleaseRequest& request) {
    Program*& link = link_to(request.number);
    if (link == nullptr) return {Status::kBadRequest};
    remove(link);
    drop_unneeded_power();
    return {Status::kOk};
  }

  Reply try_unit(const TrialRequest& request, const Buffer& commands, const Buffer& operands,
                 const Buffer& results) {
    const Reply reply = try_matrix_unit(matrix_power_, request, commands, operands, results);
    drop_unneeded_power();
    return reply;
  }

  Reply open_library(const OpenLibraryRequest& request, const Buffer& name, const Buffer& log) {
    const auto* text = static_cast<const char*>(name.data);
    if (name.bytes == 0 || text[name.bytes - 1] != '\0' || log.bytes != sizeof(LibraryLog))
      return {Status::kBadRequest};
    return libraries_.open(text, request.api_minor, *static_cast<LibraryLog*>(log.data) = {});
  }

  Reply close_library(const ReleaseRequest& request) {
    UserLibrary* library = libraries_.find(request.number);
    if (library == nullptr || library->opens == 0) return {Status::kBadRequest};
    --library->opens;
    libraries_.drop_if_unused(*library);
    return {Status::kOk};
  }

  Reply query(const QueryRequest& request, const Buffer& given, const Buffer& wishes) {
    if (request.description_bytes != given.bytes) return {Status::kBadRequest};
    HeapArray<uint8_t> aligned;
    if (!aligned.allocate(given.bytes)) return {Status::kNoMemory};
    __builtin_memcpy(aligned.get(), given.data, given.bytes);
    UserDescription description;
    if (const Status status = description.read(aligned.get(), given.bytes); status != Status::kOk)
      return {status};
    if (wishes.bytes != description.tensor_count() * sizeof(UserWish)) return {Status::kBadRequest};
    return libraries_.query(description, static_cast<uint8_t*>(wishes.data));
  }

  PinnedBuffers pinned;

 private:
  Program*& link_to(uint32_t number) {
    Program** link = &programs_;
    while (*link != nullptr && (*link)->number() != number) link = &(*link)->next;
    return *link;
  }

  // The unit keeps its power between runs, for as long as a program that needs it is loaded.
  void drop_unneeded_power() {
    for (const Program* program = programs_; program != nullptr; program = program->next) {
      if (program->needs_matrix_unit()) return;
    }
    matrix_power_.withdraw();
  }

  static void remove(Program*& link) {
    const Program* program = link;
    link = program->next;
    delete program;
  }

  WorkerPool pool_;
  Clocks clocks_;
  MatrixPower matrix_power_;
  UserLibraries libraries_;
  Program* programs_ = nullptr;
  uint32_t last_number_ = 0;
};

// Arguments may lie at any alignment, so they are copied.
template <typename Request, typename Handler>
int answer(const Buffer& request_buffer, const Buffer& reply_buffer, const Handler& handler) {
  if (request_buffer.bytes != sizeof(Request) || reply_buffer.bytes != sizeof(Reply)) return kBadArgument;
  Request request;
  __builtin_memcpy(&request, request_buffer.data, sizeof(Request));
  const Reply reply = handler(request);
  __builtin_memcpy(reply_buffer.data, &reply, sizeof(Reply));
  return kSuccess;
}

// The same for a request that a list follows.
template <typename Request, typename Handler>
int answer_with_list(const Buffer& request_buffer, const Buffer& reply_buffer, const Handler& handler) {
  if (request_buffer.bytes < sizeof(Request)) return kBadArgument;
  const Buffer list{static_cast<uint8_t*>(request_buffer.data) + sizeof(Request),
                    request_buffer.bytes - uint32_t{sizeof(Request)}};
  return answer<Request>({request_buffer.data, sizeof(Request)}, reply_buffer,
                         [&](const Request& request) { return handler(request, list); });
}

Connection* connection_of(uint64_t handle) {
  return reinterpret_cast<Connection*>(static_cast<uintptr_t>(handle));
}

// Only this method has a varying number of arguments.
int answer_run(Connection* connection, uint32_t scalars, const Argument* arguments) {
  const uint32_t input_count = (scalars >> 16 & 0xFF) - 1;
  const uint32_t output_count = (scalars >> 8 & 0xFF) - 1;
  if (input_count > kEdgeRegions || output_count > kEdgeRegions ||
      scalars != pack_scalars(Method::kRun, 1 + input_count, 1 + output_count)) {
    return kUnsupported;
  }
  const Argument* reply = arguments + 1 + input_count;
  Buffers inputs{};
  Buffers outputs{};
  for (uint32_t i = 0; i < input_count; ++i) inputs.items[i] = arguments[1 + i].buffer;
  for (uint32_t i = 0; i < output_count; ++i) outputs.items[i] = reply[1 + i].buffer;
  return answer_with_list<RunRequest>(arguments->buffer, reply->buffer,
                                      [&](const auto& request, const Buffer& places) {
                                        return connection->run(request, places, inputs, outputs);
                                      });
}

int invoke(uint64_t handle, uint32_t scalars, Argument* arguments) {
  const auto buffer = [&](int index) -> const Buffer& { return arguments[index].buffer; };
  Connection* connection = connection_of(handle);
  switch (scalars & kWithoutAttributes) {
    case kOpenScalars:
      arguments[2].handle = reinterpret_cast<uintptr_t>(new Connection);
      return arguments[2].handle != 0 ? kSuccess : kNoMemory;
    case kCloseScalars:
      delete connection_of(arguments[0].handle);
      return kSuccess;
    case pack_scalars(Method::kHello, 1, 1):
      return answer<HelloRequest>(buffer(0), buffer(1),
                                  [&](const auto& request) { return connection->hello(request); });
    case pack_scalars(Method::kLoad, 2, 1):
      return answer_with_list<LoadRequest>(buffer(0), buffer(2),
                                           [&](const auto& request, const Buffer& residents) {
                                             return connection->load(request, residents, buffer(1));
                                           });
    case pack_scalars(Method::kUnload, 1, 1):
      return answer<ReleaseRequest>(buffer(0), buffer(1),
                                    [&](const auto& request) { return connection->unload(request); });
    case pack_scalars(Method::kOpenLibrary, 2, 2):
      return answer<OpenLibraryRequest>(buffer(0), buffer(2), [&](const auto& request) {
        return connection->open_library(request, buffer(1), buffer(3));
      });
    case pack_scalars(Method::kCloseLibrary, 1, 1):
      return answer<ReleaseRequest>(buffer(0), buffer(1),
                                    [&](const auto& request) { return connection->close_library(request); });
    case pack_scalars(Method::kQuery, 2, 2):
      return answer<QueryRequest>(buffer(0), buffer(2), [&](const auto& request) {
        return connection->query(request, buffer(1), buffer(3));
      });
    case pack_scalars(Method::kPin, 1, 1):
      return answer<PinRequest>(buffer(0), buffer(1),
                                [&](const auto& request) { return connection->pinned.pin(request); });
    case pack_scalars(Method::kUnpin, 1, 1):
      return answer<ReleaseRequest>(buffer(0), buffer(1), [&](const auto& request) {
        return connection->pinned.unpin(request.number);
      });
    case pack_scalars(Method::kTryMatrixUnit, 3, 2):
      return answer<TrialRequest>(buffer(0), buffer(3), [&](const auto& request) {
        return connection->try_unit(request, buffer(1), buffer(2), buffer(4));
      });
    case pack_scalars(Method::kPeek, 1, 1):
      return answer<uint32_t>(buffer(0), buffer(1), [](uint32_t word) { return Reply{Status::kOk, word}; });
    default:
      return answer_run(connection, scalars & kWithoutAttributes, arguments);
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int staffa_skel_handle_invoke(uint64_t handle, uint32_t scalars,
                                                                        void* arguments) {
  return invoke(handle, scalars, static_cast<Argument*>(arguments));
}

}  // namespace staffa::dsp
