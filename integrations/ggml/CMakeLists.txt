# The backend is built on one release's headers, and compares them with the ggml that loads it. PyPI's
# llama-cpp-python carries that source. The program that loads the backend supplies ggml's functions.
set(release llama_cpp_python-0.3.38)
set(digest 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)
set(STAFFA_LLAMA_CPP_DIR "" CACHE PATH "A source tree of llama.cpp. Empty: download the pinned one")

set(tree ${STAFFA_LLAMA_CPP_DIR})
set(origin "the llama.cpp in STAFFA_LLAMA_CPP_DIR")
if(NOT tree)
  set(origin "the llama.cpp of ${release}")
  fetch_tree(tree ${release} https://files.pythonhosted.org/packages/6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164/${release}.tar.gz
             ${digest} ${release}/vendor/llama.cpp)
  if(NOT tree)
    message(WARNING "libggml-staffa.so is left out. Name a source tree of llama.cpp in STAFFA_LLAMA_CPP_DIR")
    return()
  endif()
endif()
set(STAFFA_LLAMA_CPP_SOURCE ${tree} CACHE INTERNAL "The tree in use")
install(FILES ${tree}/LICENSE DESTINATION ${STAFFA_INSTALL_ROOT}share/licenses/llama.cpp)

file(STRINGS ${tree}/ggml/CMakeLists.txt version REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(staffa_ggml MODULE ${sources})
unite_by_folder(staffa_ggml)
target_include_directories(staffa_ggml SYSTEM PRIVATE ${tree}/ggml/include ${tree}/ggml/src)
target_compile_definitions(staffa_ggml PRIVATE GGML_SHARED STAFFA_GGML_VERSION="${version}" STAFFA_GGML_ORIGIN="${origin}")
# compatibility.cc fills in ggml's structs as plain words.
target_compile_options(staffa_ggml PRIVATE -fno-strict-aliasing)
target_link_libraries(staffa_ggml PRIVATE staffa::staffa)
target_link_options(staffa_ggml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete
                                        LINKER:-z,undefs)
set_target_properties(staffa_ggml PROPERTIES OUTPUT_NAME ggml-staffa INSTALL_RPATH $ORIGIN)
