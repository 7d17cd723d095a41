# A toolchain file: builds for glibc 2.17, with what scripts/install-portable has installed.
get_filename_component(PORTABLE ${CMAKE_CURRENT_LIST_DIR}/../.portable ABSOLUTE)

set(CMAKE_C_COMPILER ${PORTABLE}/tools/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_C_FLAGS_INIT "-include \"${CMAKE_CURRENT_LIST_DIR}/old_glibc.h\" -ffunction-sections")
string(APPEND CMAKE_C_FLAGS_INIT " -fdata-sections -Werror=implicit-function-declaration")
set(LINK_FLAGS "-Wl,--gc-sections,--build-id,-z,relro,-z,noexecstack")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${LINK_FLAGS} -static-libgcc")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${LINK_FLAGS}")

# The machine's own libraries would need its own glibc.
set(CMAKE_FIND_ROOT_PATH ${PORTABLE}/tools)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(CULENS_STATIC_DEPS ON CACHE BOOL "")
set(CULENS_LICENCES ${PORTABLE}/notices CACHE PATH "")
set(CULENS_PLATFORM linux-x86_64-glibc2.17 CACHE STRING "")
