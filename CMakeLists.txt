cmake_minimum_required(VERSION 3.16)
project(culens VERSION 0.1.0 LANGUAGES C)

option(CULENS_STATIC_DEPS "Link all but glibc statically" OFF)
option(CULENS_WERROR "Treat warnings as errors" OFF)
option(CULENS_DEVELOP "Also build the stand-in driver, the tests and the benchmarks" OFF)
set(CULENS_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the shape of an installation, so culens finds its agent in both.
set(PARTS_FOLDER lib/culens)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -fno-strict-aliasing
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. $<$<BOOL:${CULENS_WERROR}>:-Werror>)
include_directories(. src)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Sets OUT to a library's path, statically linked if CULENS_STATIC_DEPS is on.
function(find_dependency out name header deb rpm)
  if(CULENS_STATIC_DEPS)
    set(name lib${name}.a)
  endif()
  find_library(${name}_LIBRARY ${name})
  find_path(${out}_INCLUDE ${header})
  if(NOT ${name}_LIBRARY OR NOT ${out}_INCLUDE)
    set(MISSING_DEBS "${MISSING_DEBS} ${deb}" PARENT_SCOPE)
    set(MISSING_RPMS "${MISSING_RPMS} ${rpm}" PARENT_SCOPE)
  endif()
  set(${out} ${${name}_LIBRARY} PARENT_SCOPE)
endfunction()

find_dependency(ZSTD zstd zstd.h libzstd-dev libzstd-devel)
find_dependency(LZ4 lz4 lz4.h liblz4-dev lz4-devel)
find_dependency(JANSSON jansson jansson.h libjansson-dev jansson-devel)
find_dependency(SQLITE sqlite3 sqlite3.h libsqlite3-dev sqlite-devel)
find_dependency(DW dw elfutils/libdw.h libdw-dev elfutils-devel)
find_dependency(ELF elf libelf.h libelf-dev elfutils-libelf-devel)
if(CULENS_STATIC_DEPS)
  find_dependency(Z z zlib.h zlib1g-dev zlib-static)
  find_dependency(LZMA lzma lzma.h liblzma-dev xz-static)
  find_dependency(BZ2 bz2 bzlib.h libbz2-dev bzip2-static)
endif()
# The demangler, without the rest of the C++ runtime.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a
                OUTPUT_VARIABLE DEMANGLER OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${DEMANGLER}")
  string(APPEND MISSING_DEBS " g++")
  string(APPEND MISSING_RPMS " libstdc++-static")
endif()
# All at once, since whoever installs with pip has no ./setup.
if(MISSING_DEBS)
  message(FATAL_ERROR "Libraries that culens needs are missing. Install them with one of:\n"
          "  apt-get install${MISSING_DEBS}\n  dnf install${MISSING_RPMS}\n"
          "In a checkout, ./setup does it. culens's own wheel needs none of them.")
endif()

# Sets OUT to the text of the files that match, which CMake then watches.
function(read_files out pattern)
  file(GLOB paths CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(all "")
  foreach(path ${paths})
    file(READ ${path} text)
    string(APPEND all "${text}")
  endforeach()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()

# Writes NAME.c, which has the text as the string NAME that HEADER declares.
function(compile_in name header text)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}.txt "${text}")
  file(READ ${PROJECT_BINARY_DIR}/${name}.txt digits HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${digits})
  configure_file(src/views/compiled_in.c.in ${name}.c @ONLY)
endfunction()

# `culens explain` prints from the pages of docs/rules.
read_files(RULE_PAGES docs/rules/*.md)
compile_in(rule_pages views/explanation.h "${RULE_PAGES}")
include(src/views/page/page.cmake)

set(CORE_FOLDERS base format symbols params params/* recorder model model/* checks views views/*)
list(TRANSFORM CORE_FOLDERS REPLACE "(.+)" "src/\\1/*.c")
file(GLOB CORE_SOURCES CONFIGURE_DEPENDS ${CORE_FOLDERS})
add_library(core STATIC ${CORE_SOURCES} api/generated/tables.c api/generated/resources.c
            ${PROJECT_BINARY_DIR}/rule_pages.c ${PROJECT_BINARY_DIR}/page_template.c)
target_include_directories(core PRIVATE ${ZSTD_INCLUDE} ${LZ4_INCLUDE} ${JANSSON_INCLUDE}
                           ${SQLITE_INCLUDE} ${DW_INCLUDE} ${ELF_INCLUDE})
target_link_libraries(core PUBLIC ${DW} ${ELF} ${Z} ${LZMA} ${BZ2} ${ZSTD} ${LZ4} ${JANSSON}
                      ${SQLITE} m ${DEMANGLER} Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c src/cli/*/*.c)
add_executable(culens ${CLI_SOURCES})
target_link_libraries(culens PRIVATE core)
target_compile_definitions(culens PRIVATE CULENS_VERSION="${PROJECT_VERSION}"
                           CULENS_PARTS_FROM_BIN="../${PARTS_FOLDER}")
set_target_properties(culens PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

add_executable(cl-witness src/witness/main.c)
target_link_libraries(cl-witness PRIVATE core)
target_link_options(cl-witness PRIVATE LINKER:--as-needed)
set_target_properties(cl-witness PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PARTS_FOLDER})

# For `culens doctor`.
add_executable(cl-probe src/probe/main.c src/agent/cupti_search.c)
target_link_libraries(cl-probe PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cl-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PARTS_FOLDER})
add_library(cl-echo MODULE src/probe/echo.c)
set_target_properties(cl-echo PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PARTS_FOLDER})

file(GLOB AGENT_SOURCES CONFIGURE_DEPENDS src/agent/*.c)
add_library(agent OBJECT ${AGENT_SOURCES} src/format/ring.c api/generated/tables.c)
target_compile_options(agent PUBLIC -fvisibility=hidden -fno-plt -fno-lto
                       -fasynchronous-unwind-tables)
# Their loops must not become calls to libc: see objects_libc_function.
set_source_files_properties(src/agent/objects.c src/agent/loader.c src/agent/host/heap.c
                            PROPERTIES COMPILE_OPTIONS -fno-builtin)
# libgcc's unwinder is linked in and hidden, so the program's exceptions never meet it.
target_link_options(agent PUBLIC -static-libgcc LINKER:-z,now,-z,nodelete,-z,defs,--as-needed)
set(AGENT_VERSIONS ${PROJECT_SOURCE_DIR}/api/generated/versions.map)
target_link_options(agent PUBLIC LINKER:--version-script=${AGENT_VERSIONS})
# Through this it also finds the tables of code that Julia compiles: see unwind.c.
target_link_options(agent PUBLIC LINKER:--wrap=_Unwind_Find_FDE)
target_link_libraries(agent PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_library(culens-agent SHARED)
# The same with the heap's hooks, for --host.
add_library(culens-agent-host SHARED src/agent/host/heap.c)
foreach(library culens-agent culens-agent-host)
  target_link_libraries(${library} PRIVATE agent)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PARTS_FOLDER}
                        LINK_DEPENDS ${AGENT_VERSIONS})
endforeach()

if(CULENS_SANITIZE)
  set(SANITIZE -fsanitize=${CULENS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(core PUBLIC ${SANITIZE})
  target_link_options(core PUBLIC ${SANITIZE})
  # The agent cannot bring a sanitizer's runtime into a program, so it traps instead.
  target_compile_options(agent PUBLIC -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

install(TARGETS culens RUNTIME DESTINATION bin)
install(TARGETS culens-agent culens-agent-host cl-witness cl-probe cl-echo
        DESTINATION ${PARTS_FOLDER})
install(FILES docs/culens.1 DESTINATION share/man/man1)
# The manual refers to these.
install(DIRECTORY docs/ DESTINATION share/doc/culens/docs FILES_MATCHING PATTERN *.md
        PATTERN man3 EXCLUDE)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions RENAME culens)
install(FILES packaging/completion.zsh DESTINATION share/zsh/site-functions RENAME _culens)
include(packaging/package.cmake)

add_subdirectory(src/embed)

if(CULENS_DEVELOP)
  add_subdirectory(standin)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(fuzz)
endif()
