// A user-defined layer (UDL) of SNPE 1.x. Staffa never runs one: see setUdlBundle.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IUDL_HPP
#define STAFFA_SNPE_IUDL_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

class IUDL {
 public:
  virtual ~IUDL() = default;
  virtual bool setup(void* cookie, size_t input_count, const size_t** input_sizes, const size_t* input_ranks,
                     size_t output_count, const size_t** output_sizes, const size_t* output_ranks) = 0;
  virtual bool execute(void* cookie, const float** inputs, float** outputs) = 0;
  virtual void close(void* cookie) noexcept = 0;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
