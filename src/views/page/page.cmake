# Joins the files of web/ into the page that `culens report --html` fills.

# Sets OUT to the base64 of the text's SHA-256, by which the page's policy admits it.
function(policy_hash out text)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 digits "${text}")
  set(encoded "")
  # Three hex digits make two characters. Of the 44, the last is padding.
  foreach(at RANGE 0 63 3)
    string(SUBSTRING ${digits}00 ${at} 3 group)
    foreach(bits "0x${group} >> 6" "0x${group} & 63")
      math(EXPR index "${bits}")
      string(SUBSTRING ${alphabet} ${index} 1 character)
      string(APPEND encoded ${character})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${out} "${encoded}=" PARENT_SCOPE)
endfunction()

read_files(PAGE ${CMAKE_CURRENT_LIST_DIR}/web/page.html)
read_files(PAGE_STYLE ${CMAKE_CURRENT_LIST_DIR}/web/*.css)
read_files(PAGE_SCRIPT ${CMAKE_CURRENT_LIST_DIR}/web/*.js)
string(PREPEND PAGE_SCRIPT "\"use strict\";\n")
policy_hash(PAGE_STYLE_HASH "${PAGE_STYLE}")
policy_hash(PAGE_SCRIPT_HASH "${PAGE_SCRIPT}")
string(CONFIGURE "${PAGE}" PAGE @ONLY)
compile_in(page_template views/page/page.h "${PAGE}")
