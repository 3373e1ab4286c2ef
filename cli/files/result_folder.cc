#include "files/result_folder.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

#include "console.h"
#include "files/inputs.h"

namespace staffa::cli {

namespace fs = std::filesystem;

ResultFolder::ResultFolder(const fs::path& folder) : folder_(folder) {
  std::error_code error;
  for (fs::path missing = folder;
       missing.has_relative_path() && !fs::exists(fs::symlink_status(missing, error));
       missing = missing.parent_path()) {
    new_folders_.push_back(missing);
  }
  fs::create_directories(folder, error);
  for (std::random_device random; !error && staging_.empty();) {
    const fs::path fresh = folder / fmt::format(".staffa-{:08x}", random());
    if (fs::create_directory(fresh, error)) staging_ = fresh;
  }
  if (error) {
    remove_new_folders();
    fail("cannot write to the folder {}: {}", in_quotes(folder.string()), error.message());
  }
  fs::permissions(staging_, fs::perms::owner_all, error);
}

ResultFolder::~ResultFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  remove_new_folders();
}

// One that holds results is not empty, and stays.
void ResultFolder::remove_new_folders() const {
  std::error_code ignored;
  for (const fs::path& folder : new_folders_) fs::remove(folder, ignored);
}

fs::path ResultFolder::stage(const fs::path& name) {
  std::error_code ignored;
  if (fs::is_directory(folder_ / name, ignored)) fail("it is a folder");
  if (fs::exists(staging_ / name, ignored) && std::ranges::count(names_, name) == 0)
    fail("another result's name differs from it only in case, which this file system ignores");
  fs::create_directories((staging_ / name).parent_path());
  names_.push_back(name);
  return staging_ / name;
}

void ResultFolder::commit() {
  for (const fs::path& name : names_) require_no_input_at(folder_ / name, "a result");
  for (const fs::path& name : names_) fs::create_directories((folder_ / name).parent_path());
  for (const fs::path& name : names_) fs::rename(staging_ / name, folder_ / name);
}

void ResultFolder::write(const fs::path& name, std::string_view bytes) {
  std::ofstream file(
      with_context("cannot write " + in_quotes((folder_ / name).string()), [&] { return stage(name); }),
      std::ios::binary);
  file << bytes;
  file.close();
  if (!file) fail("cannot write {}: {}", in_quotes((folder_ / name).string()), std::strerror(errno));
}

void check_result_path(std::string_view flag, const std::string& path,
                       const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) remember_input(input);
  require_no_input_at(path, flag);
}

void write_result(const std::filesystem::path& path, std::string_view text) {
  ResultFolder folder(path.has_parent_path() ? path.parent_path() : ".");
  folder.write(path.filename(), text);
  folder.commit();
}

}  // namespace staffa::cli
