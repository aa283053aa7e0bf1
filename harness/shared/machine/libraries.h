/* Finding NVIDIA's libraries for the CUDA worker where the loader would not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LIBRARY_PATH_MAX = 8192 };

/* The LD_LIBRARY_PATH to try first: NCCL_HOME, then the user's own. */
void library_path_start(char *path, size_t size);

/* The library that the loader's complaint names. */
bool library_missing(const char *complaint, char *name, size_t size);

/* Appends a directory that holds the library: the CUDA toolkit's, or that of one of NVIDIA's Python
 * wheels in an environment on PATH. False if there is no new one. */
bool library_path_extend(const char *name, char *path, size_t size);

/* A line for each variable of the environment that changes what a type means to cuBLAS, or "". */
void library_describe_precision(char *out, size_t size);
