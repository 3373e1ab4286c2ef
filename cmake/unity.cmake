# With CMAKE_UNITY_BUILD, compiles each folder of `target` as one file: most of a file's time goes into the
# headers that it shares with its neighbours. A private name must therefore be unique within its folder.
function(unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # Highway includes each of these again for every vector unit.
  list(FILTER sources EXCLUDE REGEX "/simd/[^/]*$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
