cmake_minimum_required(VERSION 3.20)
project(gpubench VERSION 0.1.0 LANGUAGES C)

set(GPUBENCH_CUDA AUTO CACHE STRING "Build the CUDA backend: AUTO, ON or OFF")
option(GPUBENCH_TESTS "Build the simulated GPU and, where cmocka is installed, the unit tests" ON)
option(GPUBENCH_WERROR "Make warnings errors" OFF)
option(GPUBENCH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
list(APPEND CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR}/cmake)

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(MPI REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson>=1.7.13)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
include(Cuda)

# What all of our own targets share. RUNPATH, unlike RPATH, lets LD_LIBRARY_PATH choose libraries.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE ${CMAKE_SOURCE_DIR} ${CMAKE_SOURCE_DIR}/harness)
target_compile_definitions(settings INTERFACE _GNU_SOURCE GPUBENCH_VERSION="${PROJECT_VERSION}")
target_compile_options(settings INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${GPUBENCH_WERROR}>>:-Werror>")
target_link_options(settings INTERFACE -Wl,--enable-new-dtags -Wl,--as-needed)
target_link_libraries(settings INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})

add_library(product INTERFACE)
target_link_libraries(product INTERFACE settings)
if(GPUBENCH_SANITIZE)
  target_compile_options(product INTERFACE
    "$<$<COMPILE_LANGUAGE:C>:-g;-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  target_link_options(product INTERFACE -fsanitize=address,undefined)
endif()

add_subdirectory(harness) # a library for each folder, and the programs

set(PERF_NAMES all_reduce all_gather reduce_scatter broadcast reduce alltoall gather scatter sendrecv)
list(TRANSFORM PERF_NAMES APPEND _perf)
list(TRANSFORM PERF_NAMES APPEND _mpi OUTPUT_VARIABLE with_suffix)
list(APPEND PERF_NAMES ${with_suffix})
foreach(name ${PERF_NAMES})
  file(CREATE_LINK gpubench ${CMAKE_BINARY_DIR}/${name} SYMBOLIC)
endforeach()

if(HAVE_CUDA)
  add_executable(cuda-facts scripts/lib/cuda-facts.c) # for scripts/gpu-check
  target_link_libraries(cuda-facts PRIVATE settings CUDA::cudart)
else()
  file(REMOVE ${CMAKE_BINARY_DIR}/gpubench-worker-cuda) # from an earlier configuration
endif()

include(Install)

if(GPUBENCH_TESTS)
  enable_testing()
  if(HAVE_CUDA)
    add_subdirectory(tests/gpusim)
  endif()
  add_subdirectory(tests/unit)
  add_executable(tokenize tests/tokenize.c)
  target_link_libraries(tokenize PRIVATE shared-gpt2)
  if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link") # as scripts/checks/fuzz sets them
    add_executable(fuzz tests/fuzz/main.c)
    target_link_libraries(fuzz PRIVATE rank-side -fsanitize=fuzzer)
  endif()
endif()
