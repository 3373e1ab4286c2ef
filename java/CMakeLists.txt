find_package(Java 9 REQUIRED COMPONENTS Development)

file(GLOB sources CONFIGURE_DEPENDS jni/*.cc)
add_library(staffa_jni SHARED ${sources})
target_link_libraries(staffa_jni PRIVATE staffa::staffa)
if(NOT ANDROID)
  # The JDK's two headers serve any 64-bit target, so a cross build takes them from this machine too.
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  cmake_path(SET jdk_headers NORMALIZE ${javac}/../../include)
  find_path(STAFFA_JNI_DIR jni.h HINTS ${jdk_headers} NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  find_path(STAFFA_JNI_MD_DIR jni_md.h HINTS ${STAFFA_JNI_DIR} PATH_SUFFIXES win32 linux NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  target_include_directories(staffa_jni SYSTEM PRIVATE ${STAFFA_JNI_DIR} ${STAFFA_JNI_MD_DIR})
endif()
limit_exports(staffa_jni ${CMAKE_CURRENT_SOURCE_DIR}/jni)
if(WIN32)
  # Linux's jni_md.h, in a cross build, marks nothing for export.
  target_sources(staffa_jni PRIVATE jni/exports.def)
endif()
set_target_properties(staffa_jni PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

file(GLOB_RECURSE java_sources CONFIGURE_DEPENDS src/*.java)
set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
set(jar ${PROJECT_BINARY_DIR}/share/java/staffa.jar)
# Later JDKs call release 8 obsolete, and Android still needs it.
set(javac_flags --release 8 -encoding UTF-8 -g -parameters -Xlint:all,-options)
if(STAFFA_WARNINGS_AS_ERRORS)
  list(APPEND javac_flags -Werror)
endif()
# With -implicit:none, javac reads the stand-ins for Android's classes and writes no class for them.
add_custom_command(
  OUTPUT ${jar}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${classes} ${PROJECT_BINARY_DIR}/share/java
  COMMAND ${Java_JAVAC_EXECUTABLE} ${javac_flags} -sourcepath ${CMAKE_CURRENT_SOURCE_DIR}/stand-ins -implicit:none
          -d ${classes} ${java_sources}
  COMMAND ${Java_JAR_EXECUTABLE} --create --file ${jar} -C ${classes} .
  DEPENDS ${java_sources}
  COMMENT "Building staffa.jar"
  VERBATIM)
add_custom_target(staffa_jar ALL DEPENDS ${jar})

install(TARGETS staffa_jni LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(FILES ${jar} DESTINATION share/java)
