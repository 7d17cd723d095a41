add_cuda_program(calls calls.c)

add_library(cupti_tool MODULE cupti_tool.c)
target_link_libraries(cupti_tool PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
