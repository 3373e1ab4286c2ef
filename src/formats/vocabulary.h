// The names that files have for the core operators and their parameters. No other place parses them.
#pragma once

#include "formats/attributes.h"
#include "graph/graph.h"

namespace staffa {

// Nothing for a name that is no core operator.
std::optional<Op> find_operator(std::string_view name);
// Fails on such a name.
Op operator_named(std::string_view name);

// Sets the node's parameters, and all else that a file holds in attributes. Fails on one that the node's
// operator does not have, since it might change what the node means.
void read_attributes(const Attributes& attributes, Node& node);

// The reverse. What has its default is left out.
Attributes attributes_of(Node node);

}  // namespace staffa
