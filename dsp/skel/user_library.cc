#include "skel/user_library.h"

#include "skel/user_operation.h"

namespace staffa::dsp {
namespace {

void write_log(LibraryLog& log, const char* text) {
  for (uint32_t i = 0; text != nullptr && text[i] != '\0' && i + 1 < sizeof(log.text); ++i)
    log.text[i] = text[i];
}

constexpr uint32_t pair_of(uint32_t high, uint32_t low) {
  return (high < 0xFFFF ? high : 0xFFFF) << 16 | (low < 0xFFFF ? low : 0xFFFF);
}

Reply initialize(UserLibrary& library, uint32_t api_minor, LibraryLog& log) {
  const auto bind = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library.handle, symbol));
    if (function == nullptr) write_log(log, symbol);
    return function != nullptr;
  };
  SnpeUdo_InitImplLibraryFunction_t init = nullptr;
  if (!bind(init, "SnpeUdo_initImplLibrary")) return failure(UserFault::kSymbol);
  // Some libraries accept only their own version, which they tell only after their init.
  library.infrastructure = {{API_VERSION_MAJOR, api_minor, 0}, UDO_INFRA_HEXNN_V2, UserOperation::services()};
  if (const uint32_t code = init(&library.infrastructure); code != 0) {
    library.infrastructure.dspInfraVersion.minor = api_minor == 5 ? 6 : 5;
    if (init(&library.infrastructure) != 0) return failure(UserFault::kInit, code);
  }
  library.is_initialized = true;

  auto get_version =
      reinterpret_cast<SnpeUdo_GetVersionFunction_t>(dlsym(library.handle, "SnpeUdo_getVersion"));
  if (get_version == nullptr) {
    get_version =
        reinterpret_cast<SnpeUdo_GetVersionFunction_t>(dlsym(library.handle, "SnpeUdo_getImplVersion"));
  }
  if (get_version == nullptr && !bind(get_version, "SnpeUdo_getVersion")) return failure(UserFault::kSymbol);
  SnpeUdo_LibVersion_t* version = nullptr;
  if (const uint32_t code = get_version(&version); code != 0 || version == nullptr)
    return failure(UserFault::kGetVersion, code != 0 ? code : SNPE_UDO_UNKNOWN_ERROR);
  const SnpeUdo_Version_t api = version->apiVersion;
  if (api.major != API_VERSION_MAJOR || (api.minor != 5 && api.minor != 6))
    return failure(UserFault::kVersion, pair_of(api.major, api.minor));

  udo_func_package_t& functions = library.functions;
  functions.validate_op = reinterpret_cast<SnpeUdo_ValidateOperationFunction_t>(
      dlsym(library.handle, "SnpeUdo_validateOperation"));
  const bool is_whole = bind(functions.query_op, "SnpeUdo_queryOperation") &&
                        bind(functions.create_op_factory, "SnpeUdo_createOpFactory") &&
                        bind(functions.create_operation, "SnpeUdo_createOperation") &&
                        bind(functions.execute_op, "SnpeUdo_executeOp") &&
                        bind(functions.release_op, "SnpeUdo_releaseOp") &&
                        bind(functions.release_op_factory, "SnpeUdo_releaseOpFactory");
  return is_whole ? Reply{Status::kOk, library.number} : failure(UserFault::kSymbol);
}

}  // namespace

Reply UserLibraries::open(const char* name, uint32_t api_minor, LibraryLog& log) {
  if (dlopen == nullptr || dlsym == nullptr || dlclose == nullptr || dlerror == nullptr) {
    write_log(log, "this DSP's system has no dlopen");
    return failure(UserFault::kLoad);
  }
  void* handle = dlopen(name, kBindNow);
  if (handle == nullptr) {
    write_log(log, dlerror());
    return failure(UserFault::kLoad);
  }
  for (UserLibrary* known = first_; known != nullptr; known = known->next) {
    if (known->handle != handle) continue;
    dlclose(handle);
    ++known->opens;
    return {Status::kOk, known->number};
  }
  auto* library = new UserLibrary{.number = ++last_number_, .handle = handle, .next = first_};
  if (library == nullptr) {
    dlclose(handle);
    return {Status::kNoMemory};
  }
  first_ = library;
  const Reply reply = initialize(*library, api_minor, log);
  if (reply.status != Status::kOk) remove(library);
  return reply;
}

void UserLibraries::drop_if_unused(UserLibrary& library) {
  if (library.opens == 0 && library.operations == 0) remove(&library);
}

void UserLibraries::remove(UserLibrary* library) {
  UserLibrary** link = &first_;
  while (*link != library) link = &(*link)->next;
  *link = library->next;
  const auto terminate = reinterpret_cast<SnpeUdo_TerminateImplLibraryFunction_t>(
      dlsym(library->handle, "SnpeUdo_terminateImplLibrary"));
  if (library->is_initialized && terminate != nullptr) terminate();
  dlclose(library->handle);
  delete library;
}

UserLibrary* UserLibraries::find(uint32_t number) const {
  UserLibrary* library = first_;
  while (library != nullptr && library->number != number) library = library->next;
  return library;
}

Reply UserLibraries::query(const UserDescription& description, uint8_t* wishes) const {
  const UserHeader& header = description.header();
  const UserLibrary* library = find(header.library);
  if (library == nullptr) return {Status::kBadRequest};
  const udo_func_package_t& functions = library->functions;
  if (functions.validate_op != nullptr) {
    const uint32_t code =
        functions.validate_op(description.type(), header.parameter_count, description.parameters());
    if (code != 0) return failure(UserFault::kValidate, code);
  }
  // The counts start as the node's, for an operator that takes any number.
  struct Side {
    uint32_t count;
    SnpeUdo_QuantizationType_t* quantizations;
    SnpeUdo_HexNNTensorLayout_t* layouts;
  } sides[] = {{header.input_count}, {header.output_count}};
  auto& [in, out] = sides;
  const uint32_t code =
      functions.query_op(description.type(), header.parameter_count, description.parameters(), &in.count,
                         &in.quantizations, &in.layouts, &out.count, &out.quantizations, &out.layouts);
  if (code != 0) return failure(UserFault::kQuery, code);
  if (in.count != header.input_count || out.count != header.output_count)
    return failure(UserFault::kCounts, pair_of(in.count, out.count));
  for (const Side& side : sides) {
    for (uint32_t i = 0; i < side.count; ++i) {
      const UserWish wish = {side.quantizations != nullptr ? side.quantizations[i] : UserWish::kUnstated,
                             side.layouts != nullptr ? side.layouts[i] : SNPE_UDO_DSP_TENSOR_LAYOUT_PLAIN};
      __builtin_memcpy(wishes, &wish, sizeof(wish));
      wishes += sizeof(wish);
    }
  }
  return {Status::kOk};
}

}  // namespace staffa::dsp
