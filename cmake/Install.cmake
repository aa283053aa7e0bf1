# The manual page, the completion, the installation and its packages.
include(GNUInstallDirs)
option(GPUBENCH_PERF_ON_PATH "Also link all_reduce_perf and its siblings from bin/" OFF)

set(manual ${CMAKE_BINARY_DIR}/manual)
file(MAKE_DIRECTORY ${manual})
add_custom_command(OUTPUT ${manual}/gpubench.1 ${manual}/gpubench.bash DEPENDS gpubench-manual
                   COMMAND gpubench-manual man ${manual}/gpubench.1
                   COMMAND gpubench-manual bash ${manual}/gpubench.bash)
add_custom_target(manual-pages ALL DEPENDS ${manual}/gpubench.1 ${manual}/gpubench.bash)
add_custom_target(doc-pages
                  COMMAND gpubench-manual options ${CMAKE_SOURCE_DIR}/docs/options.md
                  COMMAND gpubench-manual causes ${CMAKE_SOURCE_DIR}/docs/causes.md
                  COMMAND gpubench-manual gpus ${CMAKE_SOURCE_DIR}/docs/gpus.md)

# gpubench finds its workers beside its real path, so bin/ has only a link. Links are relative, and
# so the installation can be moved.
set(home ${CMAKE_INSTALL_LIBEXECDIR}/gpubench)
function(install_links directory)
  cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE from)
  file(RELATIVE_PATH target ${from} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/gpubench/gpubench)
  cmake_path(GET directory FILENAME staged)
  set(staged ${CMAKE_BINARY_DIR}/links/${staged})
  file(MAKE_DIRECTORY ${staged})
  foreach(name ${ARGN})
    file(CREATE_LINK ${target} ${staged}/${name} SYMBOLIC)
    install(FILES ${staged}/${name} DESTINATION ${directory})
  endforeach()
endfunction()

set(programs gpubench gpubench-helper gpubench-worker-cpu)
if(HAVE_CUDA)
  list(APPEND programs gpubench-worker-cuda)
endif()
# They are built with their final RUNPATH. To rewrite it later, CMake would pad it with an empty
# entry, which makes the loader search the current folder.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                      BUILD_WITH_INSTALL_RPATH ON)
if(HAVE_CUDA) # CMake leaves out folders inside the project, where a virtual environment may be
  foreach(library ${NCCL_LIBRARY} ${CUDA_cudart_LIBRARY} ${CUDA_cublasLt_LIBRARY})
    cmake_path(IS_PREFIX CMAKE_SOURCE_DIR ${library} NORMALIZE in_source)
    cmake_path(IS_PREFIX CMAKE_BINARY_DIR ${library} NORMALIZE in_build)
    cmake_path(GET library PARENT_PATH folder)
    if(in_source OR in_build)
      set_property(TARGET gpubench-worker-cuda APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
endif()
install(TARGETS ${programs} DESTINATION ${home})
install_links(${CMAKE_INSTALL_BINDIR} gpubench)
install_links(${home}/nccl-tests ${PERF_NAMES})
if(GPUBENCH_PERF_ON_PATH)
  install_links(${CMAKE_INSTALL_BINDIR} ${PERF_NAMES})
endif()
install(FILES ${manual}/gpubench.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/gpubench.bash RENAME gpubench
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES docs/report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/gpubench)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR "TGZ;DEB")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU benchmark, cluster acceptance and training harness")
set(CPACK_PACKAGE_DESCRIPTION "Measures and validates GPUs and their collectives with MPI and NCCL.")
set(CPACK_PACKAGE_CONTACT "gpubench maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(MPI_C_LIBRARIES MATCHES "openmpi")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin) # for mpirun, which no library depends on
endif()
include(CPack)
