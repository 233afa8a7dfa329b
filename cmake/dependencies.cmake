find_package(PkgConfig REQUIRED)
pkg_check_modules(COMMON REQUIRED IMPORTED_TARGET libuv jansson libcrypto libedit)
pkg_check_modules(TEXT REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)

# Debian 12 and Ubuntu 24.04 package llhttp only as C sources, inside node-llhttp.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp)
if(LLHTTP_FOUND)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE PkgConfig::LLHTTP)
else()
  set(prefixes ${PROJECT_SOURCE_DIR}/build/packages/usr /usr)
  find_path(LLHTTP_SOURCES llhttp.c PATHS ${prefixes} PATH_SUFFIXES share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS ${prefixes} PATH_SUFFIXES share/include/llhttp REQUIRED)
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c
                            ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
endif()
