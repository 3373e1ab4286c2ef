// Staffa's version of SNPE's interface is headers alone, in C++11, so nothing is exported.
#pragma once

#define ZDL_EXPORT
