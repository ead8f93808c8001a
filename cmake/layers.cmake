# Lets TARGET include "DIRECTORY/..." and nothing else of the source tree. The tree's root is on no
# include path, so including a layer that is not linked fails the build.
function(hb_expose_headers target directory)
  set(view ${CMAKE_BINARY_DIR}/include/${directory}-view)
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/${directory} ${view}/${directory} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
endfunction()

# Builds every source under the directory NAME into the library hb_NAME.
function(hb_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/${name}/*.c)
  add_library(hb_${name} STATIC ${sources})
  hb_expose_headers(hb_${name} ${name})
endfunction()
