foreach(program arguments failures lives hot_path)
  add_cuda_program(${program} programs/${program}.c)
endforeach()
target_link_libraries(lives PRIVATE rt)
