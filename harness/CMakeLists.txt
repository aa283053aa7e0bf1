# The layers. Each folder is one library, and its code may include only what its line names, besides
# shared/base and kernels/. A line can name only earlier folders, so there are no cycles.
# scripts/checks/layers.py holds the sources to these lines.

# folder(PATH [USES FOLDER...] [LINKS TARGET...]). The library of rank/plan is called rank-plan.
function(folder path)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  string(REPLACE / - name ${path})
  list(TRANSFORM arg_USES REPLACE / -)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_USES} ${arg_LINKS} product)
  if(NOT name STREQUAL shared-base)
    target_link_libraries(${name} PUBLIC shared-base)
  endif()
  set_property(GLOBAL APPEND PROPERTY folders ${name})
endfunction()

# Shared by all programs.
folder(shared/base LINKS PkgConfig::CJSON)
folder(shared/machine)
folder(shared/gpt2 LINKS PkgConfig::PCRE2)
folder(shared/protocol USES shared/machine shared/gpt2)
folder(shared/program LINKS PkgConfig::PCRE2)

# The lanes' side: it computes, and has no MPI.
folder(lane/backend USES shared/machine shared/protocol)
folder(lane/backend/cpu USES shared/protocol lane/backend LINKS PkgConfig::OPENBLAS OpenMP::OpenMP_C)
if(HAVE_CUDA)
  folder(lane/backend/cuda USES lane/backend LINKS CUDA::cudart CUDA::cublasLt NCCL::nccl)
endif()
folder(lane/job USES shared/protocol lane/backend)
folder(lane/workloads/train USES shared/gpt2 shared/protocol lane/backend lane/job)
folder(lane/workloads USES shared/gpt2 shared/protocol lane/backend lane/job lane/workloads/train)
folder(lane/worker USES shared/machine shared/protocol lane/backend lane/job)
folder(lane/helper USES shared/machine shared/protocol shared/program)

# Functions of reports: no MPI, no machine, and no printing outside render.
folder(pure/report)
folder(pure/import USES pure/report)
folder(pure/fabric USES pure/report)
folder(pure/judge/health USES pure/report)
folder(pure/judge/slow USES pure/report)
folder(pure/judge/accept USES pure/report pure/judge/health pure/judge/slow)
folder(pure/judge/regression USES pure/report)
folder(pure/judge/program USES pure/report)
folder(pure/render USES pure/report pure/judge/slow)

# The ranks' side: it plans and supervises, and never loads CUDA.
folder(rank/placement USES shared/machine LINKS PkgConfig::HWLOC)
folder(rank/leases USES shared/machine rank/placement)
folder(rank/doctor USES shared/machine)
folder(rank/plan USES shared/machine shared/gpt2 shared/protocol shared/program pure/report
       rank/placement)
folder(rank/record USES shared/protocol pure/report rank/plan)
folder(rank/cluster USES shared/machine shared/protocol rank/doctor rank/plan rank/record
       LINKS MPI::MPI_C)
folder(rank/program USES shared/machine shared/program pure/judge/regression rank/placement
       rank/plan rank/record rank/cluster)
folder(rank/options USES shared/program pure/report rank/plan)
folder(rank/launch USES shared/machine shared/gpt2 pure/report pure/judge/slow pure/render
       rank/doctor rank/record rank/cluster rank/options)

# The commands. None uses another.
folder(rank/commands/run USES shared/machine pure/report pure/judge/regression pure/judge/program
       pure/render rank/plan rank/record rank/program rank/options rank/launch)
folder(rank/commands/accept USES shared/machine pure/report pure/fabric pure/judge/slow
       pure/judge/accept pure/render rank/placement rank/plan rank/record rank/cluster
       rank/options rank/launch)
folder(rank/commands/train USES shared/gpt2 pure/render rank/plan rank/record rank/cluster
       rank/options rank/launch)
folder(rank/commands/nccl_tests USES shared/machine shared/protocol rank/record rank/cluster
       rank/launch)
folder(rank/commands/compare USES pure/report pure/judge/regression pure/render rank/options
       rank/launch)
folder(rank/commands/report USES pure/report pure/judge/accept pure/render rank/options rank/launch)
folder(rank/commands/import USES pure/report pure/import rank/options rank/launch)
folder(rank/commands/doctor USES shared/machine pure/judge/health pure/render rank/options
       rank/launch)
folder(rank/commands/map USES pure/render rank/leases rank/record rank/options rank/launch)
folder(rank/commands/exec USES shared/machine rank/placement rank/leases rank/cluster rank/options
       rank/launch)
folder(rank/main USES shared/machine rank/options rank/commands/run rank/commands/accept
       rank/commands/train rank/commands/nccl_tests rank/commands/compare rank/commands/report
       rank/commands/doctor rank/commands/map rank/commands/exec rank/commands/import)
folder(rank/manual USES rank/options)

target_compile_definitions(rank-launch PRIVATE BUILD_MPIEXEC="${MPIEXEC_EXECUTABLE}")

# The ranks' side of the workloads, which shared/protocol declares: see lane/workloads/catalog.c.
target_compile_definitions(lane-workloads PRIVATE LANE_SIDE)
add_library(workloads-for-ranks OBJECT $<TARGET_PROPERTY:lane-workloads,SOURCES>)
target_link_libraries(workloads-for-ranks PRIVATE shared-protocol)
target_link_libraries(rank-plan INTERFACE $<TARGET_OBJECTS:workloads-for-ranks>)

# Each backend has its kernels.
file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/kernels/cpu/*.c)
target_sources(lane-backend-cpu PRIVATE ${sources})
target_compile_options(lane-backend-cpu PRIVATE -fno-math-errno -Wno-psabi)
# Even a small run fills and checks twice the CPU's cache. Sanitized and not optimised, that takes minutes.
if(GPUBENCH_SANITIZE)
  set_source_files_properties(${CMAKE_SOURCE_DIR}/kernels/cpu/verify.c PROPERTIES COMPILE_OPTIONS -O2)
endif()
set_source_files_properties(${CMAKE_SOURCE_DIR}/kernels/cpu/optimizer.c PROPERTIES
                            COMPILE_OPTIONS -ffp-contract=off)

# cuda_kernels(NAME FOLDER ARCHITECTURE...): a folder of kernels, for the GPUs that can run it.
function(cuda_kernels name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/kernels/${folder}/*.cu)
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PRIVATE product)
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 17 CUDA_ARCHITECTURES "${ARGN}")
  target_compile_options(${name} PRIVATE -lineinfo -Xptxas=-warn-spills
                         $<$<BOOL:${GPUBENCH_WERROR}>:-Werror=all-warnings>)
  target_sources(lane-backend-cuda PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

if(HAVE_CUDA)
  cuda_kernels(kernels-cuda cuda ${CMAKE_CUDA_ARCHITECTURES})
  cuda_kernels(kernels-sm80 cuda/sm80 ${SM80_ARCHITECTURES})
  cuda_kernels(kernels-sm90a cuda/sm90a OFF) # older CMake does not know this architecture
  target_compile_options(kernels-sm90a PRIVATE -gencode=arch=compute_90a,code=sm_90a)
endif()

# All that a unit test of either side may call.
get_property(folders GLOBAL PROPERTY folders)
list(FILTER folders EXCLUDE REGEX "^(lane-.*|rank-main|rank-manual)$")
add_library(rank-side INTERFACE)
target_link_libraries(rank-side INTERFACE ${folders})
add_library(lane-side INTERFACE)
target_link_libraries(lane-side INTERFACE $<TARGET_OBJECTS:lane-workloads>
                      $<TARGET_OBJECTS:lane-workloads-train> $<TARGET_OBJECTS:lane-job> lane-workloads)

# program(NAME FOLDER LIBRARY...): the folder has its main().
function(program name main)
  add_executable(${name} $<TARGET_OBJECTS:${main}>)
  target_link_libraries(${name} PRIVATE ${main} ${ARGN})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()

program(gpubench rank-main)
program(gpubench-manual rank-manual)
program(gpubench-helper lane-helper)
program(gpubench-worker-cpu lane-worker lane-side lane-backend-cpu)
add_dependencies(gpubench gpubench-helper gpubench-worker-cpu)
if(HAVE_CUDA)
  program(gpubench-worker-cuda lane-worker lane-side lane-backend-cuda)
  add_dependencies(gpubench gpubench-worker-cuda)
endif()
if(GPUBENCH_SANITIZE)
  target_sources(gpubench PRIVATE ${CMAKE_SOURCE_DIR}/tests/plugin_leaks.c)
endif()
