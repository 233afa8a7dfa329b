# Each test_*.c is a cmocka program. Each file in drivers/ is a program that Python tests run.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS test_*.c)
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
list(FILTER suites EXCLUDE REGEX "${foreign_sources}")
list(FILTER drivers EXCLUDE REGEX "${foreign_sources}")
if(WIN32) # its linkers cannot wrap a function
  list(FILTER drivers EXCLUDE REGEX "/allocation_sweep[.]c$")
endif()
foreach(source ${suites} ${drivers})
  get_filename_component(name ${source} NAME_WE)
  belay_program(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE belay_host belay_worker)
  if(source IN_LIST suites)
    target_link_libraries(${name} PRIVATE uses_cmocka)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

if(TARGET allocation_sweep)
  target_link_options(allocation_sweep PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()

# Each file in stand_ins/ plays another maker's program, or with a name in `lib` its library.
file(GLOB stand_ins CONFIGURE_DEPENDS stand_ins/*.c)
list(FILTER stand_ins EXCLUDE REGEX "${foreign_sources}")
foreach(source ${stand_ins})
  get_filename_component(name ${source} NAME_WE)
  if(name MATCHES "^lib")
    add_library(${name} MODULE ${source})
  else()
    belay_program(${name} ${source})
    target_link_libraries(${name} PRIVATE belay_host)
  endif()
  set_target_properties(${name} PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY stand_ins
                                           LIBRARY_OUTPUT_DIRECTORY stand_ins)
endforeach()

# For scripts/test, which counts each program's cases.
get_directory_property(programs BUILDSYSTEM_TARGETS)
list(FILTER programs INCLUDE REGEX "^test_")
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>\n")
list(JOIN programs "" lines)
file(GENERATE OUTPUT suites.txt CONTENT "${lines}")
