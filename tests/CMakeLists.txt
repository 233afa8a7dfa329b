pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_*.c is a cmocka program. Each file in drivers/ is a program that Python tests run.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS test_*.c)
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
foreach(source ${suites} ${drivers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE belay_host belay_worker)
  if(source IN_LIST suites)
    target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

target_link_options(allocation_sweep PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)

# Each file in stand_ins/ plays another maker's program, or with a name in `lib` its library.
file(GLOB stand_ins CONFIGURE_DEPENDS stand_ins/*.c)
foreach(source ${stand_ins})
  get_filename_component(name ${source} NAME_WE)
  if(name MATCHES "^lib")
    add_library(${name} MODULE ${source})
  else()
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE belay_host)
  endif()
  set_target_properties(${name} PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY stand_ins
                                           LIBRARY_OUTPUT_DIRECTORY stand_ins)
endforeach()
