# cmake -DINPUT=... -DOUTPUT=... -P tag_skel.cmake
#
# A device's loader wants DT_HEXAGON_VER = 3, which lld cannot write. The skel is linked with a DT_RUNPATH
# entry to hold its place, and this overwrites that entry.
function(read_word offset result)
  file(READ ${INPUT} hex OFFSET ${offset} LIMIT 4 HEX)
  string(REGEX REPLACE "(..)(..)(..)(..)" "0x\\4\\3\\2\\1" hex ${hex})
  math(EXPR word ${hex})
  set(${result} ${word} PARENT_SCOPE)
endfunction()

# Steps `offset` through records of `size` bytes until one starts with `wanted`.
function(find_record offset size wanted)
  foreach(record RANGE 64)
    math(EXPR at "${${offset}} + ${record} * ${size}")
    read_word(${at} kind)
    if(kind EQUAL wanted)
      set(${offset} ${at} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "${INPUT} has no record of kind ${wanted}")
endfunction()

read_word(28 segment) # e_phoff
find_record(segment 32 2) # PT_DYNAMIC
math(EXPR segment "${segment} + 4")
read_word(${segment} entry) # p_offset
find_record(entry 8 29) # DT_RUNPATH

file(COPY_FILE ${INPUT} ${INPUT}.tagged)
execute_process(
  COMMAND printf "\\001\\000\\000\\160\\003\\000\\000\\000"
  COMMAND dd of=${INPUT}.tagged bs=1 seek=${entry} conv=notrunc
  ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${INPUT}.tagged ${OUTPUT})
