// Staffa's version of SNPE's classes lies wholly in C++11 headers, so none of them is exported.
#pragma once

#define ZDL_EXPORT
