if(NOT CMAKE_CROSSCOMPILING)
  add_executable(fma_peak EXCLUDE_FROM_ALL fma_peak.cc)
  target_compile_options(fma_peak PRIVATE -march=native -ffp-contract=fast)

  # QEMU loads it, so it leaves QEMU's functions undefined.
  add_library(count_instructions MODULE EXCLUDE_FROM_ALL count_instructions.cc)
  target_include_directories(count_instructions PRIVATE ${PROJECT_SOURCE_DIR}/emulator)
  target_link_options(count_instructions PRIVATE LINKER:-z,undefs)
endif()
