// A loaded package: its registration library, and the host's implementation libraries once they are needed.
// Any number of threads may use it.
#pragma once

#include "staffa/SnpeUdo/UdoImpl.h"
#include "udo/call.h"
#include "udo/library.h"

namespace staffa::udo {

struct Implementation {
  std::unique_ptr<Library> library;
  std::vector<std::string> operators;  // Empty when the library does not list them.
  SnpeUdo_CreateOpFactoryFunction_t create_factory;
  SnpeUdo_CreateOperationFunction_t create_operation;
  SnpeUdo_ExecuteOpFunction_t execute;
  SnpeUdo_ReleaseOpFunction_t release_operation;
  SnpeUdo_ReleaseOpFactoryFunction_t release_factory;
};

class Package {
 public:
  // `name` is the registration library's path. A bare name that is no file here is left to the loader.
  explicit Package(const std::string& name);

  const std::string& name() const { return name_; }
  const Library& registration() const { return *registration_; }
  // For each operator's type, the bits of the cores that have it.
  const std::map<std::string, uint32_t>& operators() const { return operators_; }
  // The JSON that it carries, if any.
  std::optional<std::string> config() const;

  bool infers_shapes() const;
  // In the operator's layouts. Nothing when it leaves them to the model.
  std::optional<std::vector<Shape>> infer_shapes(const Call& call) const;

  // These fail with the reason why the call cannot be made.
  void require_core(const Call& call) const;
  void validate(const Call& call) const;
  // For the CPU or the GPU. The library is opened at its first use.
  const Implementation& implementation_for(const Call& call) const;

  // As the registration library gives it.
  const std::string& library_name(Core core) const { return library_names_[static_cast<size_t>(core)]; }

 private:
  void read_registration();
  Implementation open_implementation(Core core) const;

  std::unique_ptr<Library> registration_;
  std::string name_;
  std::map<std::string, uint32_t> operators_;
  std::array<std::string, kCores.size()> library_names_;
  mutable std::map<Core, Implementation> implementations_;
};

}  // namespace staffa::udo
