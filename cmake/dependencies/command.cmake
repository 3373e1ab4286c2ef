# What the commands need besides.
header_library(cli11 CLI/CLI.hpp include)
header_library(fmt fmt/format.h include)
target_compile_definitions(dep_fmt INTERFACE FMT_HEADER_ONLY)
header_library(rapidjson rapidjson/encodedstream.h include)

if(may_use_system)
  find_package(JPEG QUIET)
  find_package(PNG QUIET)
  find_library(STAFFA_EXIF_LIBRARY exif)
  find_library(STAFFA_MINIZIP_LIBRARY minizip)
  set(exif ${STAFFA_EXIF_LIBRARY})
  set(minizip ${STAFFA_MINIZIP_LIBRARY})
endif()

take_from_system(libpng "${PNG_FOUND}" PNG::PNG)
if(tree)
  file(GLOB sources ${tree}/png*.c)
  list(FILTER sources EXCLUDE REGEX "/pngtest\\.c$")
  configure_file(${tree}/scripts/pnglibconf.h.prebuilt libpng/pnglibconf.h COPYONLY)
  add_library(dep_libpng STATIC EXCLUDE_FROM_ALL ${sources})
  target_include_directories(dep_libpng SYSTEM PUBLIC ${tree} ${CMAKE_CURRENT_BINARY_DIR}/libpng)
  target_compile_definitions(dep_libpng PRIVATE PNG_ARM_NEON_OPT=0)
  target_link_libraries(dep_libpng PUBLIC dep::zlib)
endif()
add_library(dep::libpng ALIAS dep_libpng)

# It comes in zlib's source.
if(minizip OR STAFFA_DEPENDENCIES STREQUAL "system")
  take_from_system(minizip "${minizip}" ${minizip} dep::zlib)
else()
  take_pinned(zlib)
  set(folder ${tree}/contrib/minizip)
  add_library(dep_minizip STATIC EXCLUDE_FROM_ALL ${folder}/ioapi.c ${folder}/unzip.c ${folder}/zip.c)
  target_include_directories(dep_minizip SYSTEM PUBLIC ${tree}/contrib)
  target_link_libraries(dep_minizip PUBLIC dep::zlib)
endif()
add_library(dep::minizip ALIAS dep_minizip)

# The LGPL lets a user replace it, so it is a shared library. Its own name keeps it apart from a system's.
take_from_system(libexif "${exif}" ${exif})
if(tree)
  file(GLOB_RECURSE sources ${tree}/libexif/*.c)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/libexif)
  file(CONFIGURE OUTPUT ${folder}/config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n#define LOCALEDIR \"\"\n")
  file(CONFIGURE OUTPUT ${folder}/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
  add_library(dep_libexif SHARED ${sources})
  if(WIN32)
    file(READ ${tree}/libexif/libexif.sym names)
    file(CONFIGURE OUTPUT ${folder}/exports.def CONTENT "EXPORTS\n${names}")
    target_sources(dep_libexif PRIVATE ${folder}/exports.def)
  endif()
  target_include_directories(dep_libexif SYSTEM PUBLIC ${tree} ${folder})
  target_compile_definitions(dep_libexif PRIVATE NO_VERBOSE_TAG_STRINGS)
  target_link_libraries(dep_libexif PRIVATE $<$<BOOL:${UNIX}>:m>)
  set_target_properties(dep_libexif PROPERTIES OUTPUT_NAME staffa_exif C_VISIBILITY_PRESET default)
  install(TARGETS dep_libexif LIBRARY DESTINATION ${STAFFA_INSTALL_ROOT}lib RUNTIME DESTINATION ${STAFFA_INSTALL_ROOT}bin)
endif()
add_library(dep::libexif ALIAS dep_libexif)

# Its build refuses to be part of another, so it runs as a project of its own, with this one's toolchain.
take_from_system(libjpeg-turbo "${JPEG_FOUND}" JPEG::JPEG)
if(tree)
  include(ExternalProject)
  set(settings -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF
               -DWITH_TOOLS=OFF -DWITH_TESTS=OFF -DWITH_CRT_DLL=ON -DCMAKE_INSTALL_PREFIX=${CMAKE_CURRENT_BINARY_DIR}/unused
               -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY)
  foreach(variable CMAKE_TOOLCHAIN_FILE CMAKE_MAKE_PROGRAM CMAKE_C_COMPILER ANDROID_ABI ANDROID_PLATFORM STAFFA_TARGET)
    if(${variable})
      list(APPEND settings "-D${variable}=${${variable}}")
    endif()
  endforeach()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/libjpeg-turbo)
  set(archive ${folder}/${CMAKE_STATIC_LIBRARY_PREFIX}jpeg$<$<BOOL:${MSVC}>:-static>${CMAKE_STATIC_LIBRARY_SUFFIX})
  ExternalProject_Add(
    build_libjpeg
    SOURCE_DIR ${tree}
    BINARY_DIR ${folder}
    CMAKE_ARGS ${settings} -DCMAKE_ARCHIVE_OUTPUT_DIRECTORY=${folder} -DCMAKE_ARCHIVE_OUTPUT_DIRECTORY_RELEASE=${folder}
               -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --config Release --target jpeg-static
    INSTALL_COMMAND ""
    BUILD_BYPRODUCTS ${archive}
    LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON EXCLUDE_FROM_ALL ON)
  add_library(dep_libjpeg-turbo INTERFACE)
  add_dependencies(dep_libjpeg-turbo build_libjpeg)
  target_include_directories(dep_libjpeg-turbo SYSTEM INTERFACE ${tree}/src ${folder})
  target_link_libraries(dep_libjpeg-turbo INTERFACE ${archive})
endif()
add_library(dep::libjpeg-turbo ALIAS dep_libjpeg-turbo)

# The C# example reads photos with it, and Windows has no package of it.
if(WIN32)
  take_pinned(stb)
  file(CONFIGURE OUTPUT stb.c CONTENT "#define STBIDEF __declspec(dllexport)\n#include <stb_image.h>\n")
  add_library(stb MODULE ${CMAKE_CURRENT_BINARY_DIR}/stb.c)
  target_include_directories(stb PRIVATE ${tree})
  target_compile_definitions(stb PRIVATE STB_IMAGE_IMPLEMENTATION STBI_ONLY_JPEG STBI_ONLY_PNG STBI_WINDOWS_UTF8)
  install(TARGETS stb LIBRARY DESTINATION bin)
endif()
