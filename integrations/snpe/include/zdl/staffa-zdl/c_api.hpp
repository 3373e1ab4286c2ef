// An application's makefile names only the folder zdl or SNPE, which is installed beside Staffa's own.
#pragma once

#if __has_include(<staffa/staffa.h>)
#include <staffa/staffa.h>
#elif __has_include("../../staffa/staffa.h")
#include "../../staffa/staffa.h"
#else
// In a build folder, this folder is a link into the sources.
#include "../../../../../include/staffa/staffa.h"
#endif
