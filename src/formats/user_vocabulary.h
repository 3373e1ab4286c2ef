// The attributes in which a file keeps the signature of a user-defined operator.
#pragma once

#include "formats/fields.h"
#include "udo/signature.h"

namespace staffa {

void list_signature(Fields& fields, udo::Signature& signature);

}  // namespace staffa
