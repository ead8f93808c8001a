find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Gives the target PkgConfig::PREFIX, or stops with what to do about it.
function(hb_require prefix module least_version debian_package)
  pkg_check_modules(${prefix} IMPORTED_TARGET ${module}>=${least_version})
  if(${prefix}_FOUND)
    return()
  endif()
  execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${module} OUTPUT_VARIABLE version
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(version)
    set(problem "${module} ${version} is too old: hbtrace needs ${least_version}")
  else()
    set(problem "${module} is missing (on Debian and Ubuntu, the package ${debian_package})")
  endif()
  # CMake leaves indented lines as they are.
  message(FATAL_ERROR " ${problem}. Either:\n"
    " - install ${module} ${least_version} or later, and if that is not under /usr, put the\n"
    "   directory of ${module}.pc in PKG_CONFIG_PATH; or\n"
    " - run scripts/package on Debian 12, and copy its static hbtrace here.\n"
    " docs/install.md has the commands.")
endfunction()

set(usual_suffixes ${CMAKE_FIND_LIBRARY_SUFFIXES})
if(HB_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
hb_require(TRACEFS libtracefs 1.2.5 libtracefs-dev) # as in Ubuntu 22.04
hb_require(TRACEEVENT libtraceevent 1.3 libtraceevent-dev)
hb_require(PROTOBUF_C libprotobuf-c 1.3 libprotobuf-c-dev)
hb_require(SQLITE sqlite3 3.34 libsqlite3-dev)
hb_require(EXPAT expat 2.2 libexpat1-dev)
hb_require(ZLIB zlib 1.2.11 zlib1g-dev)
hb_require(ZSTD libzstd 1.4 libzstd-dev)
set(CMAKE_FIND_LIBRARY_SUFFIXES ${usual_suffixes})
if(HB_STATIC)
  target_link_libraries(PkgConfig::SQLITE INTERFACE m)
endif()
