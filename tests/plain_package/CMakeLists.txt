set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(add_plain_library kind core)
  add_library(UdoPlain${kind} MODULE common.c ${ARGN})
  target_compile_definitions(UdoPlain${kind} PRIVATE PLAIN_ROLE="${kind}" PLAIN_CORE=${core})
  set_target_properties(UdoPlain${kind} PROPERTIES C_VISIBILITY_PRESET hidden)
  add_dependencies(api_tests UdoPlain${kind})
endfunction()
add_plain_library(Reg 0 registration.c)
add_plain_library(ImplCpu 1 implementation.c kernels.c)
if(TARGET mock_opencl)
  add_plain_library(ImplGpu 2 implementation.c)
  target_link_libraries(UdoPlainImplGpu PRIVATE dep::opencl-headers ${OPENCL_LOADER})
endif()

# It has no C library of its own, so it imports one as a library built with the vendor's SDK does.
if(STAFFA_HAVE_HEXAGON)
  set(objects "")
  hexagon_compile(objects FOLDER dsp SOURCES common.c implementation.c kernels.c
                  FLAGS -mcpu=hexagonv66 -fPIC -DPLAIN_CORE=4 -I${STAFFA_DSP_SUPPORT_DIR}/include)
  hexagon_link_library(${CMAKE_CURRENT_BINARY_DIR}/libUdoPlainImplDsp.so "${objects}")
  add_custom_target(UdoPlainImplDsp ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/libUdoPlainImplDsp.so)
  add_dependencies(api_tests UdoPlainImplDsp)
endif()
