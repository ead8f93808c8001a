find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/perfetto.pb-c)
add_custom_command(
  OUTPUT ${generated}.c ${generated}.h
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} perfetto.proto
  DEPENDS perfetto.proto)
add_library(hb_proto STATIC ${generated}.c)
target_include_directories(hb_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hb_proto PUBLIC PkgConfig::PROTOBUF_C)
