# Lets the target's sources include `name`, which lists the bytes of `file` as a C initializer.
function(belay_embed target file name)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${name} CONTENT "${bytes}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
