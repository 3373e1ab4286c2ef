// An application's makefile names only the folder zdl, which is installed beside Staffa's own.
#pragma once

#if __has_include(<staffa/staffa.h>)
#include <staffa/staffa.h>
#elif __has_include("../../staffa/staffa.h")
#include "../../staffa/staffa.h"
#else
// A build folder's zdl is a link into the sources.
#include "../../../../../include/staffa/staffa.h"
#endif
