/* Gathers the kernels' __shared__ variables, which host_kernels.cuh makes static ones. An attribute
 * could not: g++ 12 ignores a variable's section inside a template. With -fdata-sections each has a
 * section of its own, and the name of a function's static variable starts with _ZZ. */
SECTIONS
{
    .gpusim_shared : {
        HIDDEN(gpusim_shared_start = .);
        *-kernels.dir/*(.bss._ZZ*)
        HIDDEN(gpusim_shared_end = .);
    }
}
INSERT BEFORE .bss;
