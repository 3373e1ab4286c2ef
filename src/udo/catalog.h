// The user-defined operators that a model may use: what the user's libraries and configs offer.
#pragma once

#include "graph/graph.h"
#include "udo/config.h"

namespace staffa::udo {

class Package;

class Catalog {
 public:
  // These two change nothing when they fail. A config overrides one that a library carries.
  void add_library(const std::string& name);
  void add_config(std::string_view json);

  // Null when no operator has this type. Fails when two packages have it.
  const Definition* find(const std::string& type) const;

  // Gives each Udo node the package that has its operator, if one does.
  void bind(Graph& graph) const;

 private:
  struct Entry {
    std::shared_ptr<const Package> package;
    Definition definition;
  };

  const Entry* offer_of(const std::string& type, const std::string& package) const;

  std::multimap<std::string, Entry> offered_;
  std::map<std::string, Definition> configured_;
};

}  // namespace staffa::udo
