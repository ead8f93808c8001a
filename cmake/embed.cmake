# cmake -DINPUT=FILE -DSYMBOL=NAME -DOUTPUT=FILE.c -P embed.cmake
# Writes a text file as a struct hb_asset. Nothing is compiled to do so, so it works in a cross build.

# Each three hexadecimal digits give two of base64. A digest of 32 bytes needs one byte of padding.
file(SHA256 ${INPUT} digest)
set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
string(REGEX MATCHALL "..." triples "${digest}00")
foreach(triple ${triples})
  foreach(half "0x${triple} / 64" "0x${triple} % 64")
    math(EXPR index "${half}")
    string(SUBSTRING ${alphabet} ${index} 1 digit)
    string(APPEND base64 ${digit})
  endforeach()
endforeach()
string(REGEX REPLACE "A$" "=" base64 ${base64})

# A browser takes the digest after it has turned CR LF into LF.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${hex})
if(bytes MATCHES "x0d")
  message(FATAL_ERROR "${INPUT} has CR LF line ends; check it out with core.autocrlf=false")
endif()
file(WRITE ${OUTPUT} "#include \"analyze/report/html/assets.h\"
const struct hb_asset ${SYMBOL} = { \"${bytes}\", \"${base64}\" };\n")
