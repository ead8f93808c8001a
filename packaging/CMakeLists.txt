include(GNUInstallDirs)

add_library(hb_no_dlopen OBJECT no_dlopen.c) # for cmake/static.cmake

if(NOT HB_STATIC)
  # So that it still finds a libtracefs from outside /usr.
  set_target_properties(hbtrace PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS hbtrace)
install(FILES completion.bash RENAME hbtrace
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# The manual goes along, since the servers are often offline.
file(GLOB readmes CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/README*.md)
install(FILES ${readmes} TYPE DOC)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/docs TYPE DOC)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No CMAKE_CROSSCOMPILING_EMULATOR: the man page will not be made")
else()
  add_custom_command(
    OUTPUT hbtrace.1.gz
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man-page hbtrace.1 ${CMAKE_CROSSCOMPILING_EMULATOR}
            $<TARGET_FILE:hbtrace>
    COMMAND gzip -9nf hbtrace.1
    DEPENDS hbtrace make-man-page help-to-man.awk)
  add_custom_target(man-page ALL DEPENDS hbtrace.1.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hbtrace.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# dpkg insists on a maintainer: it is whoever makes the package, named as for Debian's own tools.
if(DEFINED ENV{DEBEMAIL})
  string(STRIP "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>" CPACK_PACKAGE_CONTACT)
else()
  set(CPACK_PACKAGE_CONTACT unknown)
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tell why an AI accelerator sits idle")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"hbtrace records the Linux scheduler, lines that up with the profile of a job
on an Ascend NPU, a GPU or a TPU, names the thread behind the idle time, and
predicts what each fix would give back.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
