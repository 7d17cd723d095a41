# Gives the target culens::culens.
include("${CMAKE_CURRENT_LIST_DIR}/culens-targets.cmake")
