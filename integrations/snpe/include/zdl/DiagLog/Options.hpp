// Where a diagnostic log is written.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_OPTIONS_HPP
#define STAFFA_SNPE_OPTIONS_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DiagLog {

class Options {
 public:
  std::string DiagLogMask;  // While it holds DNN_RUNTIME=OFF, runs are left out.
  std::string LogFileDirectory = "diaglogs";
  // A log goes to NAME.log, and to NAME_N.log with an N below the count. The oldest of those makes way.
  std::string LogFileName = "SNPEDiag";
  uint32_t LogFileRotateCount = 20;
  bool LogFileReplace = true;  // Otherwise the log goes after what its file holds.
};

}  // namespace DiagLog
}  // namespace zdl

#endif
