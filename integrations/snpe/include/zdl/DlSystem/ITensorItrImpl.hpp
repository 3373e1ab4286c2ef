// Some applications include this, though SNPE keeps only its own internals here.
#pragma once

#include "DlSystem/ITensorItr.hpp"
