# Before any option for C is set, since the resource compiler would be given those too.
file(GLOB resources CONFIGURE_DEPENDS src/os/*.rc)
if(WIN32 AND resources)
  enable_language(RC)
  add_library(resources OBJECT ${resources})
  set_source_files_properties(${resources} PROPERTIES OBJECT_DEPENDS
                                                      ${PROJECT_SOURCE_DIR}/src/os/belay.manifest)
endif()

# An executable, which on Windows carries Belay's manifest.
function(belay_program name source)
  add_executable(${name} ${source})
  if(TARGET resources)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:resources>)
  endif()
endfunction()
