#include "backends/hexagon/user_library.h"

#include <algorithm>

#include "backends/hexagon/search_path.h"
#include "backends/hexagon/skel_search.h"
#include "backends/hexagon/user_rule.h"
#include "base/paths.h"
#include "udo/package.h"

namespace staffa::hexagon {
namespace {

using dsp::UserFault;

// The DSP's loader knows a library by its name alone.
struct OpenNames {
  struct Entry {
    std::filesystem::path folder;
    int holders = 0;
  };

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

OpenNames& open_names() { return per_process<OpenNames>(); }

// Beside the registration library, or where SNPE's makefiles put it. Empty when it is in neither place.
std::filesystem::path folder_of(const std::string& name, const std::filesystem::path& beside,
                                int architecture) {
  constexpr int kOldest = 60;
  std::vector<std::filesystem::path> folders = {beside};
  for (int level = architecture; level >= kOldest; --level)
    folders.push_back(beside.parent_path() / concat("dsp_v", level));
  folders.push_back(beside.parent_path() / "dsp");
  for (const std::filesystem::path& folder : folders) {
    if (is_file(folder / path_from(name))) return folder;
  }
  return {};
}

void check_entry_point(const UserFault& fault) {
  static const std::map<UserFault::Step, std::string_view> kEntryPoints = {
      {UserFault::kInit, "SnpeUdo_initImplLibrary"},
      {UserFault::kGetVersion, "SnpeUdo_getVersion"},
      {UserFault::kValidate, "SnpeUdo_validateOperation"},
      {UserFault::kQuery, "SnpeUdo_queryOperation"},
      {UserFault::kCreateFactory, "SnpeUdo_createOpFactory"},
      {UserFault::kCreateOperation, "SnpeUdo_createOperation"},
      {UserFault::kExecute, "SnpeUdo_executeOp"}};
  if (kEntryPoints.contains(fault.step)) udo::check_result(fault.code, kEntryPoints.at(fault.step));
}

void check_opening(const dsp::Reply& reply, dsp::LibraryLog& log) {
  if (reply.status != dsp::Status::kUserFault) return require_ok(reply);
  std::end(log.text)[-1] = '\0';
  const UserFault& fault = reply.user_fault;
  check_entry_point(fault);
  if (fault.step == UserFault::kSymbol) udo::fail_for_missing(log.text);
  if (fault.step == UserFault::kVersion) udo::check_api_version(fault.code >> 16, fault.code & 0xFFFF);
  fail(Status::kIo, "the DSP cannot load it: ", quote(log.text));
}

udo::Wish to_wish(const dsp::UserWish& wish) {
  if (wish.quantization == SNPE_UDO_QUANTIZATION_QMN) {
    fail(Status::kUnsupported,
         "it asks for Qm.n quantisation (SNPE_UDO_QUANTIZATION_QMN), which the interface does not define; "
         "use TF");
  }
  if ((wish.quantization > SNPE_UDO_QUANTIZATION_TF && wish.quantization != dsp::UserWish::kUnstated) ||
      wish.layout > 1) {
    fail(Status::kUnsupported, "SnpeUdo_queryOperation gives the quantisation ", wish.quantization,
         " and the layout ", wish.layout, ", which the interface does not have");
  }
  return {wish.quantization == SNPE_UDO_QUANTIZATION_TF, wish.layout == 1};
}

}  // namespace

UserLibrary::UserLibrary(Connection& connection, const udo::Package& package)
    : connection_(connection), name_(text_of(path_from(package.library_name(udo::Core::kDsp)).filename())) {
  const std::filesystem::path beside = package.registration().path().parent_path();
  const std::filesystem::path folder =
      folder_of(name_, beside, std::max(connection.architecture(), kOldestSkelLevel));
  const auto label = [&] {
    return folder.empty() ? concat(quote(name_), " is not beside the registration library, in ",
                                   quote_path(beside), ", and ADSP_LIBRARY_PATH is ", quote(search_path()))
                          : quote_path(folder / path_from(name_));
  };
  const std::scoped_lock lock(open_names().mutex);
  OpenNames::Entry& entry = open_names().entries[name_];
  with_context(label, [&] {
    if (entry.holders > 0 && entry.folder != folder) {
      fail(Status::kUnsupported, "the DSP has another library of this name open, from ",
           quote_path(entry.folder), "; rename one of the packages");
    }
    const FirstOnSearchPath first(folder);
    const dsp::OpenLibraryRequest request{package.registration().api_version().minor};
    dsp::LibraryLog log{};
    const dsp::Reply reply = connection.call(dsp::Method::kOpenLibrary,
                                             {{&request, sizeof(request)}, {name_.c_str(), name_.size() + 1}},
                                             {{&log, sizeof(log)}});
    check_opening(reply, log);
    number_ = reply.value;
  });
  entry = {folder, entry.holders + 1};
}

UserLibrary::~UserLibrary() {
  if (connection_.is_inherited()) return;
  const std::scoped_lock lock(open_names().mutex);
  --open_names().entries.find(name_)->second.holders;
  connection_.give_back(dsp::Method::kCloseLibrary, number_);
}

std::vector<udo::Wish> UserLibrary::wishes_of(const udo::Call& call) {
  std::vector<dsp::UserWish> answers(call.inputs.size() + call.outputs.size());
  const std::vector<std::byte> description =
      describe_call(call, number_, std::vector<dsp::UserTensor>(answers.size()));
  const dsp::QueryRequest request{narrow(std::ssize(description))};
  const dsp::Reply reply = connection_.call(
      dsp::Method::kQuery, {{&request, sizeof(request)}, {description.data(), description.size()}},
      {{answers.data(), answers.size() * sizeof(answers[0])}});
  if (reply.status == dsp::Status::kUserFault) fail_for(reply.user_fault, call);
  require_ok(reply);
  std::vector<udo::Wish> wishes(answers.size());
  std::ranges::transform(answers, wishes.begin(), to_wish);
  return wishes;
}

void fail_for(const UserFault& fault, const udo::Call& call) {
  check_entry_point(fault);
  if (fault.step == UserFault::kCounts) {
    fail(Status::kUnsupported, "SnpeUdo_queryOperation says that it has ", fault.code >> 16, " inputs and ",
         fault.code & 0xFFFF, " outputs, but the node has ", call.inputs.size(), " and ",
         call.outputs.size());
  }
  const udo::Form& output = call.outputs.at(fault.position);
  if (fault.step == UserFault::kSize) udo::check_used_size(output, fault.position, fault.code);
  if (fault.step == UserFault::kBytes) {
    fail(Status::kInvalidModel, "it gives output ", fault.position, " only ", fault.code,
         " bytes, too few for its dimensions in ", udo::type_name(output.type));
  }
  if (fault.step == UserFault::kRange) {
    fail(Status::kUnsupported, "it changes the range of output ", fault.position,
         "; a kernel must write codes of the range that it is given");
  }
  fail(Status::kUnsupported, "it does not describe output ", fault.position,
       " with udoSetOutputD32ShapeSizePaddings, as the D32 layout needs");
}

}  // namespace staffa::hexagon
