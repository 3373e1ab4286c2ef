add_executable(detect detect/main.cc detect/canvas.cc detect/yolox.cc)
set_target_properties(detect PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
target_link_libraries(detect PRIVATE staffa::staffa dep::libpng)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(udo)

  # The tests build these two as their README says. They are listed here for the linter.
  add_library(imagenet_examples OBJECT EXCLUDE_FROM_ALL imagenet/classify.c)
  target_link_libraries(imagenet_examples PRIVATE staffa::staffa)
  if(TARGET staffa_ort)
    target_sources(imagenet_examples PRIVATE imagenet/inception_v3.cc)
    target_include_directories(imagenet_examples SYSTEM PRIVATE ${STAFFA_ORT_HEADERS})
  endif()
endif()
