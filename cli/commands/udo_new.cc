#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/program/program.h"
#include "console.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "udo_project.h"

namespace staffa::cli {
namespace {

namespace fs = std::filesystem;

// An earlier project holds someone's kernels, so nothing is ever replaced.
void write_files(const fs::path& folder, const ProjectFiles& files) {
  ResultFolder result(folder);
  std::map<fs::path, fs::path> staged;
  for (const auto& [name, text] : files) {
    const fs::path top = *name.begin();
    if (fs::exists(fs::symlink_status(folder / top)))
      fail("{} exists already; name another folder with -o", in_quotes((folder / top).string()));
    if (!staged.contains(top)) staged[top] = result.stage(top);
    const fs::path path = staged[top].parent_path() / name;
    fs::create_directories(path.parent_path());
    std::ofstream file(path, std::ios::binary);
    file << text;
    file.close();
    if (!file) fail("cannot write {}", in_quotes((folder / name).string()));
    if (name.extension() == ".sh") {
      fs::permissions(path, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                      fs::perm_options::add);
    }
  }
  stop_if_interrupted();
  result.commit();
}

}  // namespace

void new_udo_project(const Options& options) {
  const std::string& config_path = options.udo_configs.at(0);
  const Json config = Json::parse(read_udo_config(config_path));
  const fs::path prefix = program::own_file().parent_path().parent_path();
  const bool is_given_folder = config.size() == 1 && !options.destination.empty();
  ProjectFiles all;
  Json projects = Json::array();
  std::set<std::string> names;
  for (const Json& package : config) {
    const ProjectFiles files = with_context("UDO config " + in_quotes(config_path),
                                            [&] { return make_udo_project(package, prefix); });
    const std::string name = package["UDO_PACKAGE_NAME"];
    if (!names.insert(name).second)
      fail("UDO config {}: two packages are named {}", in_quotes(config_path), in_quotes(name));
    for (const auto& [path, text] : files) all[is_given_folder ? path : name / path] = text;
    const fs::path folder =
        is_given_folder ? fs::path(options.destination) : fs::path(options.destination) / name;
    projects.push_back({{"package", name},
                        {"folder", folder},
                        {"build", folder / "build.sh"},
                        {"library", folder / "build" / ("libUdo" + name + "Reg.so")}});
  }
  write_files(options.destination.empty() ? "." : options.destination, all);
  if (options.json) return print_json({{"projects", projects}});
  for (const Json& project : projects) {
    const auto path = [&](const char* key) { return printable(project[key].get<std::string>()); };
    fmt::print("Wrote {}. Build and test it, and then use it:\n  {}\n  staffa run MODEL SAMPLE --udo {}\n",
               path("folder"), path("build"), path("library"));
  }
}

}  // namespace staffa::cli
