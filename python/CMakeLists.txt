# The package holds everything that it needs: cmake/install.cmake puts a whole installation into its folder.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The project's warnings are not for nanobind's own sources.
get_directory_property(options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
set(CMAKE_UNITY_BUILD OFF)
# nanobind has the stable ABI from Python 3.12 on, and ignores the request before that.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS native.cc)
target_compile_options(_native PRIVATE ${options})
target_link_libraries(_native PRIVATE staffa::staffa)

# A wheel cannot hold the links of a versioned library.
set_property(TARGET staffa PROPERTY VERSION)
set_property(TARGET staffa PROPERTY SOVERSION)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS _native LIBRARY DESTINATION staffa)
file(GLOB notices ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
# The second holds the notice of the hash table inside nanobind.
install(FILES ${notices} ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h DESTINATION staffa/share/licenses/nanobind)
