#include "udo/catalog.h"

#include <algorithm>

#include "base/paths.h"
#include "udo/package.h"

namespace staffa::udo {

void Catalog::add_library(const std::string& name) {
  const auto package = std::make_shared<const Package>(name);
  const std::filesystem::path& path = package->registration().path();
  for (const auto& [type, entry] : offered_) {
    if (entry.package->registration().path() == path) return;
  }
  std::vector<Definition> carried;
  if (const std::optional<std::string> json = package->config()) {
    carried =
        with_context([&] { return "the config in " + quote(name); }, [&] { return read_config(*json); });
  }
  for (const auto& [type, cores] : package->operators()) {
    const auto own = std::ranges::find(carried, type, &Definition::type);
    offered_.emplace(type, Entry{package, own != carried.end() ? *own : Definition{package->name(), type}});
  }
}

void Catalog::add_config(std::string_view json) {
  const std::vector<Definition> definitions = read_config(json);
  for (const Definition& definition : definitions) {
    if (configured_.contains(definition.type))
      fail(Status::kInvalidArgument, "an earlier config has the operator ", quote(definition.type), " too");
  }
  for (const Definition& definition : definitions) configured_[definition.type] = definition;
}

const Catalog::Entry* Catalog::offer_of(const std::string& type, const std::string& package) const {
  std::vector<const Entry*> offers;
  for (auto [at, end] = offered_.equal_range(type); at != end; ++at) offers.push_back(&at->second);
  const auto is_another = [&](const Entry* entry) { return entry->package->name() != package; };
  if (!std::ranges::all_of(offers, is_another)) std::erase_if(offers, is_another);
  if (offers.size() > 1) {
    fail(Status::kInvalidArgument, "both ", quote_path(offers[0]->package->registration().path()), " and ",
         quote_path(offers[1]->package->registration().path()), " have the operator ", quote(type),
         "; give only one");
  }
  return offers.empty() ? nullptr : offers[0];
}

const Definition* Catalog::find(const std::string& type) const {
  if (const auto configured = configured_.find(type); configured != configured_.end())
    return &configured->second;
  const Entry* offer = offer_of(type, "");
  return offer != nullptr ? &offer->definition : nullptr;
}

void Catalog::bind(Graph& graph) const {
  if (offered_.empty()) return;
  for_each_user_node(graph, [&](Node& node) {
    auto& signature = node.parameters.edit<Signature>();
    if (const Entry* offer = offer_of(signature.type, signature.package)) signature.loaded = offer->package;
  });
}

}  // namespace staffa::udo
