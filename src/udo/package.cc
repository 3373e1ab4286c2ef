#include "udo/package.h"

#include <algorithm>
#include <cstring>

#include "base/paths.h"
#include "staffa/udo.h"
#include "udo/c_structs.h"
#include "udo/program_cache.h"

namespace staffa::udo {
namespace {

namespace fs = std::filesystem;

static_assert(STAFFA_UDO_MAX_RANK == kMaxRank);

std::string text_in(const char* text) { return text != nullptr ? text : ""; }

template <typename T>
std::span<const T> items_in(const T* items, uint32_t count) {
  return {items, items != nullptr ? count : 0};
}

}  // namespace

Package::Package(const std::string& name) {
  with_context([&] { return "UDO library " + quote(name); },
               [&] {
                 // The loader would take an empty name for the program itself.
                 if (name.empty()) fail(Status::kInvalidArgument, "the name is empty");
                 const fs::path path = path_from(name);
                 registration_ = Library::open(is_file(path) ? text_of(fs::absolute(path)) : name,
                                               Library::Role::kRegistration);
                 read_registration();
               });
}

// Generated packages leave most of these structs' fields unset, so only a few are read.
void Package::read_registration() {
  const auto lock = lock_libraries();
  SnpeUdo_RegInfo_t* info = nullptr;
  invoke("SnpeUdo_getRegInfo",
         registration_->require_entry<decltype(SnpeUdo_getRegInfo)>("SnpeUdo_getRegInfo"), &info);
  registration_->require_entry<void>("SnpeUdo_validateOperation");
  if (info != nullptr) {
    name_ = text_in(info->packageName);
    for (const auto& listed : items_in(info->operationsInfo, info->numOfOperations))
      operators_[text_in(listed.operationType)] |= listed.supportedByCores;
    for (const auto& listed : items_in(info->implementationLib, info->numOfImplementationLib)) {
      for (const Core core : kCores) {
        if ((listed.udoCoreType & bit_of(core)) != 0)
          library_names_[static_cast<size_t>(core)] = text_in(listed.libraryName);
      }
    }
  }
  if (operators_.empty()) fail(Status::kUnsupported, "SnpeUdo_getRegInfo lists no operator");
}

std::optional<std::string> Package::config() const {
  const auto get = registration_->find<decltype(StaffaUdo_getConfig)>("StaffaUdo_getConfig");
  const char* text = get != nullptr ? get() : nullptr;
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

bool Package::infers_shapes() const { return registration_->find<void>("StaffaUdo_inferShapes") != nullptr; }

std::optional<std::vector<Shape>> Package::infer_shapes(const Call& call) const {
  constexpr const char* kSymbol = "StaffaUdo_inferShapes";
  constexpr uint32_t kUnset = UINT32_MAX;
  const auto lock = lock_libraries();
  CStructs structs(call);
  for (SnpeUdo_TensorParam_t& output : structs.outputs()) output.tensorRank = kUnset;
  const SnpeUdo_ErrorType_t code =
      registration_->find<decltype(StaffaUdo_inferShapes)>(kSymbol)(&structs.definition());
  if (code == SNPE_UDO_UNSUPPORTED_FEATURE) return std::nullopt;
  std::vector<Shape> shapes(call.outputs.size());
  with_context([&] { return concat("operator ", quote(call.type), " of package ", quote(name_)); },
               [&] {
                 check_result(code, kSymbol);
                 for (size_t i = 0; i < shapes.size(); ++i) {
                   const SnpeUdo_TensorParam_t& output = structs.outputs()[i];
                   if (call.outputs[i].is_absent()) continue;
                   require(output.tensorRank <= kMaxRank, kSymbol, " does not give output ", i,
                           " a rank of up to ", kMaxRank);
                   shapes[i].assign(output.maxDimensions, output.maxDimensions + output.tensorRank);
                 }
               });
  return shapes;
}

void Package::require_core(const Call& call) const {
  if ((operators_.at(call.type) & bit_of(call.core)) == 0)
    fail(Status::kUnsupported, "the package has no kernel for this core");
  if (library_name(call.core).empty())
    fail(Status::kUnsupported, "the package names no library for this core");
}

void Package::validate(const Call& call) const {
  constexpr const char* kSymbol = "SnpeUdo_validateOperation";
  const auto lock = lock_libraries();
  invoke(kSymbol, registration_->find<decltype(SnpeUdo_validateOperation)>(kSymbol),
         &CStructs(call).definition());
}

Implementation Package::open_implementation(Core core) const {
  const std::string& name = library_name(core);
  const fs::path beside = registration_->path().parent_path() / path_from(name).filename();
  const auto label = [&] {
    return is_file(beside) ? quote_path(beside)
                           : concat(quote(name), " is not beside the registration library, in ",
                                    quote_path(beside.parent_path()));
  };
  return with_context(label, [&] {
    // One file may serve both cores, and is initialised only once.
    Implementation opened{Library::open(is_file(beside) ? text_of(beside) : name,
                                        Library::Role::kImplementation,
                                        name == library_name(Core::kGpu) ? gpu_infrastructure() : nullptr)};
    const auto bind = [&]<typename Function>(Function*& function, const char* symbol) {
      function = opened.library->require_entry<Function>(symbol);
    };
    SnpeUdo_GetImpInfoFunction_t get_info = nullptr;
    bind(get_info, "SnpeUdo_getImpInfo");
    bind(opened.create_factory, "SnpeUdo_createOpFactory");
    bind(opened.create_operation, "SnpeUdo_createOperation");
    bind(opened.execute, "SnpeUdo_executeOp");
    bind(opened.release_operation, "SnpeUdo_releaseOp");
    bind(opened.release_factory, "SnpeUdo_releaseOpFactory");
    SnpeUdo_ImpInfo_t* info = nullptr;
    invoke("SnpeUdo_getImpInfo", get_info, &info);
    if (info != nullptr) opened.operators = split(text_in(info->operationsString), ' ');
    std::erase(opened.operators, "");
    return opened;
  });
}

const Implementation& Package::implementation_for(const Call& call) const {
  const auto lock = lock_libraries();
  if (!implementations_.contains(call.core))
    implementations_.emplace(call.core, open_implementation(call.core));
  const Implementation& opened = implementations_.at(call.core);
  if (!opened.operators.empty() && std::ranges::count(opened.operators, call.type) == 0) {
    fail(Status::kUnsupported, quote_path(opened.library->path()), " has only ",
         quote(join(opened.operators, " ")), "; is it from another package?");
  }
  return opened;
}

}  // namespace staffa::udo
