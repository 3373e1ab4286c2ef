if(NOT CMAKE_CROSSCOMPILING)
  add_executable(fma_peak EXCLUDE_FROM_ALL fma_peak.cc)
  target_compile_options(fma_peak PRIVATE -march=native -ffp-contract=fast)
endif()
