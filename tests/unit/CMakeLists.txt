pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "Not building the unit tests: cmocka was not found.")
  return()
endif()

function(unit_test name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "LINK;UNDER")
  add_executable(test-${name} ${source})
  target_link_libraries(test-${name} PRIVATE ${arg_LINK} PkgConfig::CMOCKA)
  set_target_properties(test-${name} PROPERTIES LINKER_LANGUAGE C
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${arg_UNDER} $<TARGET_FILE:test-${name}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300
                       ENVIRONMENT "GPUBENCH_BUILD=${CMAKE_BINARY_DIR};OPENBLAS_NUM_THREADS=1")
endfunction()

# test_*.c try the ranks' code. lane_*.c try the workers', on each backend.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c lane_*.c)
foreach(source ${sources})
  string(REGEX REPLACE "^[a-z]+_(.*)\\.c$" "\\1" name ${source})
  if(source MATCHES "^test_")
    unit_test(${name} ${source} LINK rank-side)
    continue()
  endif()
  unit_test(${name}-cpu ${source} LINK lane-side lane-backend-cpu)
  if(HAVE_CUDA)
    unit_test(${name}-cuda ${source} LINK lane-side lane-backend-cuda
              UNDER ${CMAKE_SOURCE_DIR}/tests/gpusim/run --gpus 1 --)
  endif()
endforeach()

# Whether a race shows depends on the order that warps run in.
if(HAVE_CUDA)
  set(simulator ${CMAKE_SOURCE_DIR}/tests/gpusim/run --gpus 1)
  unit_test(tensor-cores-cuda gpu_tensor_cores.c LINK lane-side lane-backend-cuda UNDER ${simulator} --)
  foreach(order backwards random)
    add_test(NAME tensor-cores-${order}
             COMMAND ${simulator} --fault warps-${order} -- $<TARGET_FILE:test-tensor-cores-cuda>)
  endforeach()
  # Hopper, the default, has GELU inside its products. Other GPUs run our own kernels for it.
  add_test(NAME training-ampere
           COMMAND ${simulator} --fault capability=80 -- $<TARGET_FILE:test-training-cuda>)
  set_tests_properties(tensor-cores-backwards tensor-cores-random training-ampere PROPERTIES
                       TIMEOUT 300 ENVIRONMENT GPUBENCH_BUILD=${CMAKE_BINARY_DIR})
endif()

unit_test(product cpu_product.c LINK lane-backend-cpu)
