// The library's descriptions, as messages for the Java classes of the same names.
#pragma once

#include "boundary.h"

namespace staffa::jni {

Message ports_message(const staffa_model_info& info);
Message report_message(const staffa_report& report);

}  // namespace staffa::jni
