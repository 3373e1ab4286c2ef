// The manager of VTCM and of the matrix unit: the compute_resource_ functions.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

constexpr uint32_t kFirstWithMatrixUnit = 68;

// Maps the host's block, which has VTCM and then the queue.
bool map_vtcm(int fd);
uint32_t vtcm_address();
MatrixQueue& matrix_queue();

// A thread's id, or 0.
uint32_t matrix_unit_locker();
// The count of acquisitions starts again.
MatrixState take_matrix_state();

// 0 for a name that is not one of them, or that this device lacks.
uint32_t address_of_resource_function(const char* name);

}  // namespace fastrpc_emulator
