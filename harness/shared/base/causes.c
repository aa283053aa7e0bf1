#include "shared/base/causes.h"

#include <string.h>

#define REBUILD "cmake -S . -B build -DCMAKE_CUDA_ARCHITECTURES=native && cmake --build build"
#define RESET "sudo dmesg | grep Xid; drain the node, then: sudo nvidia-smi --gpu-reset"

const char *const party_names[] = {"hardware", "setup", "job", "build", "other-user", NULL};

const struct cause_row causes[CAUSE_COUNT] = {
    /* No GPU was given. */
    [CAUSE_NO_GPU] = {.name = "no-gpu",
                      .party = PARTY_HARDWARE,
                      .meaning = "there is no NVIDIA GPU on the node's PCI bus",
                      .next_step = "run on a GPU node; lspci -d 10de: lists NVIDIA's devices"},
    [CAUSE_CONTAINER] =
        {.name = "container",
         .party = PARTY_JOB,
         .meaning = "the container was given no GPU",
         .next_step =
             "docker run --gpus all, apptainer --nv, or in Kubernetes a limit of nvidia.com/gpu"},
    [CAUSE_SLURM_ALLOCATION] = {.name = "slurm-allocation",
                                .party = PARTY_JOB,
                                .meaning = "the Slurm job was given no GPU",
                                .next_step = "ask for GPUs: " SLURM_REQUEST},
    [CAUSE_PBS_ALLOCATION] = {.name = "pbs-allocation",
                              .party = PARTY_JOB,
                              .meaning = "the PBS job was given no GPU",
                              .next_step = "ask for GPUs: " PBS_REQUEST},
    [CAUSE_CGROUP] =
        {.name = "cgroup",
         .party = PARTY_JOB,
         .meaning = "a device cgroup denies the GPU",
         .next_step = "ask the scheduler or the container runtime for the GPU (srun --gres=gpu:1, "
                      "docker run --gpus all); restart a container that has lost it"},
    [CAUSE_PERMISSIONS] = {.name = "permissions",
                           .party = PARTY_SETUP,
                           .meaning = "the user may not open the GPU's device files",
                           .next_step = "join the group of /dev/nvidia*, and log in again"},
    [CAUSE_VISIBLE_LIST] =
        {.name = "visible-list",
         .party = PARTY_JOB,
         .meaning = "CUDA_VISIBLE_DEVICES or --devices leaves out GPUs that it was meant to name",
         .next_step = "correct the list; under a scheduler, ask it for the GPUs instead",
         .leaves_gpu_untested = true},
    [CAUSE_DEVICE_ORDER] = {.name = "device-order",
                            .party = PARTY_JOB,
                            .meaning = "CUDA and nvidia-smi number the GPUs differently",
                            .next_step = "export CUDA_DEVICE_ORDER=PCI_BUS_ID"},
    [CAUSE_CONFINED_TASKS] =
        {.name = "confined-tasks",
         .party = PARTY_JOB,
         .meaning = "each task is confined to its own GPU, which breaks NCCL's peer access",
         .next_step = UNCONFINE_REMEDY},
    [CAUSE_GPU_HIDDEN] = {.name = "gpu-hidden",
                          .party = PARTY_SETUP,
                          .meaning = "a worker cannot see a GPU that its rank saw",
                          .next_step = "gpubench doctor"},

    /* The driver. */
    [CAUSE_NO_DRIVER] = {.name = "no-driver",
                         .party = PARTY_SETUP,
                         .meaning = "the driver's library cannot be loaded",
                         .next_step = "install NVIDIA's driver: sudo apt install nvidia-driver "
                                      "(Debian), sudo ubuntu-drivers install (Ubuntu)",
                         .next_step_in_container =
                             "the driver's libraries come from the host: docker run --gpus all "
                             "with NVIDIA_DRIVER_CAPABILITIES=compute,utility, or apptainer --nv"},
    [CAUSE_DRIVER_TOO_OLD] = {.name = "driver-too-old",
                              .party = PARTY_SETUP,
                              .meaning = "the driver is too old for this build's CUDA",
                              .next_step = "install a newer driver (CUDA 12 needs 525, CUDA 13 "
                                           "needs 580), or rebuild with an older toolkit"},
    [CAUSE_DRIVER_MISMATCH] =
        {.name = "driver-mismatch",
         .party = PARTY_SETUP,
         .meaning = "the driver's library and its kernel module are of different versions",
         .next_step = "sudo reboot  (usually the driver was upgraded while loaded)",
         .next_step_in_container =
             "remove the image's own libcuda and libnvidia-ml, so that the host's are used; if "
             "nvidia-smi fails on the host too, reboot the host"},
    [CAUSE_STUB_LIBRARY] = {.name = "stub-library",
                            .party = PARTY_JOB,
                            .meaning =
                                "the toolkit's link-time stub is loaded in place of the driver",
                            .next_step = "remove the stubs directory from LD_LIBRARY_PATH"},
    [CAUSE_FORWARD_COMPATIBILITY] =
        {.name = "forward-compatibility",
         .party = PARTY_JOB,
         .meaning = "a forward-compatibility libcuda is loaded, and this GPU does not support that",
         .next_step = "remove the cuda/compat directory from LD_LIBRARY_PATH and "
                      "/etc/ld.so.conf.d, then: sudo ldconfig",
         .next_step_in_container =
             "remove the image's cuda/compat directory from LD_LIBRARY_PATH and /etc/ld.so.conf.d "
             "and run ldconfig, or use an image whose CUDA the host's driver supports"},
    [CAUSE_KERNEL_MODULE] = {.name = "kernel-module",
                             .party = PARTY_SETUP,
                             .meaning = "the driver's kernel module is not loaded",
                             .next_step =
                                 "sudo modprobe nvidia  (with Secure Boot it must be signed)",
                             .on_host = true},
    [CAUSE_UVM_MODULE] = {.name = "uvm-module",
                          .party = PARTY_SETUP,
                          .meaning = "/dev/nvidia-uvm is missing",
                          .next_step = "sudo nvidia-modprobe -u -c 0",
                          .on_host = true},
    [CAUSE_DRIVER_HANG] = {.name = "driver-hang",
                           .party = PARTY_SETUP,
                           .meaning = "CUDA or NVML hangs in start-up",
                           .next_step =
                               "sudo dmesg | grep NVRM; a driver that hangs usually needs a reboot",
                           .on_host = true,
                           .exit_status = STATUS_FAULT},
    [CAUSE_SLOW_START] = {.name = "slow-start",
                          .party = PARTY_SETUP,
                          .proof = PROOF_NEVER,
                          .meaning = "CUDA did not start within a short --timeout, and without "
                                     "persistence mode a sound GPU may need longer",
                          .next_step = "raise --timeout to 60, or: sudo nvidia-smi -pm 1",
                          .exit_status = STATUS_FAULT},
    [CAUSE_DRIVER_CRASH] = {.name = "driver-crash",
                            .party = PARTY_SETUP,
                            .meaning = "listing the GPUs crashes the process",
                            .next_step =
                                "sudo dmesg | grep NVRM; reinstall the driver if it recurs",
                            .on_host = true,
                            .exit_status = STATUS_FAULT},
    [CAUSE_FABRIC_MANAGER] =
        {.name = "fabric-manager",
         .party = PARTY_SETUP,
         .proof = PROOF_NEVER,
         .meaning = "the NVSwitch fabric is not up",
         .next_step =
             "sudo systemctl restart nvidia-fabricmanager  (its version must equal the driver's)",
         .next_step_in_container =
             "Fabric Manager runs on the host, not in this container: have the node's "
             "administrator start nvidia-fabricmanager, in the driver's version (with the GPU "
             "Operator, restart the node's driver pod); then restart the container"},

    /* The build. */
    [CAUSE_NO_CUDA_BACKEND] =
        {.name = "no-cuda-backend",
         .party = PARTY_BUILD,
         .meaning = "gpubench was built without its CUDA backend",
         .next_step = "install the CUDA toolkit (12 or 13) and NCCL (or set NCCL_HOME, or: pip "
                      "install nvidia-nccl-cu13), then run scripts/quickstart again"},
    [CAUSE_LIBRARY_MISSING] =
        {.name = "library-missing",
         .party = PARTY_BUILD,
         .meaning = "the CUDA worker cannot load a library",
         .next_step = "install that release of the CUDA toolkit, or set CUDA_HOME to it"},
    [CAUSE_NO_KERNEL_IMAGE] = {.name = "no-kernel-image",
                               .party = PARTY_BUILD,
                               .meaning = "this build has no code for the GPU",
                               .next_step = REBUILD},
    [CAUSE_PTX] = {.name = "ptx",
                   .party = PARTY_BUILD,
                   .meaning = "the GPU needs PTX compiled, which this driver cannot or may not do",
                   .next_step = "unset CUDA_DISABLE_PTX_JIT, or build for this GPU: " REBUILD},

    /* The GPU is taken or closed. */
    [CAUSE_COMPUTE_PROHIBITED] = {.name = "compute-prohibited",
                                  .party = PARTY_SETUP,
                                  .meaning = "the GPU is in prohibited compute mode",
                                  .next_step = "sudo nvidia-smi -c DEFAULT",
                                  .on_host = true},
    [CAUSE_COMPUTE_EXCLUSIVE] =
        {.name = "compute-exclusive",
         .party = PARTY_OTHER_USER,
         .meaning = "the GPU is in exclusive-process mode, so a second process cannot use it",
         .next_step = "end the process that holds it, or: sudo nvidia-smi -c DEFAULT",
         .on_host = true,
         .holds_gpu = true},
    [CAUSE_GPU_BUSY] = {.name = "gpu-busy",
                        .party = PARTY_OTHER_USER,
                        .meaning = "the GPU is held by another process or closed to compute work",
                        .next_step = "nvidia-smi -q -d COMPUTE,PIDS"},
    [CAUSE_LEFTOVER_PROCESS] = {.name = "leftover-process",
                                .party = PARTY_OTHER_USER,
                                .meaning = "another process is using the GPU",
                                .next_step = "sudo fuser -v /dev/nvidia*",
                                .on_host = true,
                                .leaves_gpu_untested = true,
                                .holds_gpu = true},
    [CAUSE_HOST_BUSY] = {.name = "host-busy",
                         .party = PARTY_OTHER_USER,
                         .meaning = "other processes or a CPU quota disturbed the host test",
                         .next_step = "top shows what is running; test the node when it is idle",
                         .measured_again = true},
    [CAUSE_OUT_OF_MEMORY] =
        {.name = "out-of-memory",
         .party = PARTY_OTHER_USER,
         .meaning = "the GPU's memory is taken",
         .next_step =
             "find the holder with: sudo fuser -v /dev/nvidia*  (it may be in another container)",
         .on_host = true},
    [CAUSE_MPS] =
        {.name = "mps",
         .party = PARTY_SETUP,
         .meaning = "an MPS daemon is in the way, or has failed",
         .next_step =
             "read the logs in $CUDA_MPS_LOG_DIRECTORY, then: echo quit | nvidia-cuda-mps-control"},
    [CAUSE_MPS_OTHER_USER] =
        {.name = "mps-other-user",
         .party = PARTY_OTHER_USER,
         .meaning = "the MPS server belongs to another user",
         .next_step = "stay out of it with: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent"},
    [CAUSE_MIG] = {.name = "mig",
                   .party = PARTY_SETUP,
                   .meaning = "the GPU is in MIG mode and has no instance",
                   .next_step = "sudo nvidia-smi -mig 0  turns it off; sudo nvidia-smi mig -cgi "
                                "PROFILE -C  makes an instance",
                   .on_host = true},
    [CAUSE_SIGNALLED] =
        {.name = "signalled",
         .party = PARTY_JOB,
         .meaning = "a user, a scheduler or the kernel killed or stopped a worker",
         .next_step =
             "run it again. After signal 9, check dmesg first: the job may need more host memory",
         .exit_status = STATUS_FAULT},

    /* The user's own work. */
    [CAUSE_BLEW_UP] = {.name = "blew-up",
                       .party = PARTY_JOB,
                       .meaning = "training became NaN or infinite, as it does on sound hardware "
                                  "with too high a learning rate or bad starting weights",
                       .next_step = "lower --learning-rate, or check the weights of --init; to "
                                    "test the hardware, run gpubench accept",
                       .exit_status = STATUS_WRONG},
    [CAUSE_PROGRAM_FAILED] = {.name = "program-failed",
                              .party = PARTY_JOB,
                              .meaning = "a copy of your own program exited with an error, was "
                                         "killed, or outlasted --timeout",
                              .next_step = "read the end of its output, which the message shows",
                              .exit_status = STATUS_FAULT},

    /* The GPU fails. */
    [CAUSE_WRONG_RESULT] = {.name = "wrong-result",
                            .party = PARTY_HARDWARE,
                            .proof = PROOF_BY_NATURE,
                            .lasts = true,
                            .meaning = "a result was wrong",
                            .next_step = RESET,
                            .on_host = true,
                            .exit_status = STATUS_WRONG},
    [CAUSE_CRASH] = {.name = "crash",
                     .party = PARTY_HARDWARE,
                     .meaning = "a worker crashed or failed, and no library gave a reason",
                     .next_step = "gpubench doctor",
                     .exit_status = STATUS_FAULT},
    [CAUSE_HANG] = {.name = "hang",
                    .party = PARTY_HARDWARE,
                    .meaning = "a worker made no progress for the whole of --timeout",
                    .next_step = "gpubench doctor, or raise --timeout if the work is just slow",
                    .exit_status = STATUS_FAULT},
    [CAUSE_GPU_HANG] = {.name = "gpu-hang",
                        .party = PARTY_HARDWARE,
                        .meaning = "a small kernel hangs",
                        .next_step = RESET,
                        .on_host = true,
                        .exit_status = STATUS_FAULT},
    [CAUSE_GPU_CRASH] = {.name = "gpu-crash",
                         .party = PARTY_HARDWARE,
                         .meaning = "a small kernel crashes the worker",
                         .next_step = RESET,
                         .on_host = true,
                         .exit_status = STATUS_FAULT},
    [CAUSE_ECC] =
        {.name = "ecc",
         .party = PARTY_HARDWARE,
         .proof = PROOF_BY_NATURE,
         .lasts = true,
         .meaning = "the GPU's memory has an uncorrectable error",
         .next_step =
             "drain the node, then: sudo nvidia-smi --gpu-reset; replace the GPU if it recurs",
         .on_host = true},
    [CAUSE_ROW_REMAP_PENDING] = {.name = "row-remap-pending",
                                 .party = PARTY_HARDWARE,
                                 .proof = PROOF_REPORTED,
                                 .meaning = "the GPU will remap a row of memory at its next reset",
                                 .next_step = "drain the node, then: sudo nvidia-smi --gpu-reset",
                                 .on_host = true,
                                 .tolerable = true},
    [CAUSE_ROW_REMAP_FAILED] = {.name = "row-remap-failed",
                                .party = PARTY_HARDWARE,
                                .proof = PROOF_BY_NATURE,
                                .lasts = true,
                                .meaning = "the GPU could not remap a bad row of memory",
                                .next_step = "drain the node and have the GPU replaced; sudo "
                                             "nvidia-bug-report.sh gathers the evidence",
                                .on_host = true},
    [CAUSE_NVLINK] =
        {.name = "nvlink",
         .party = PARTY_HARDWARE,
         .proof = PROOF_BY_NATURE,
         .lasts = true,
         .meaning = "an NVLink has an uncorrectable error",
         .next_step = "nvidia-smi nvlink -e; then drain the node and: sudo nvidia-smi --gpu-reset",
         .on_host = true},
    [CAUSE_CONTAINED_FAULT] = {.name = "contained-fault",
                               .party = PARTY_HARDWARE,
                               .proof = PROOF_BY_NATURE,
                               .lasts = true,
                               .meaning = "the GPU contained a hardware fault",
                               .next_step = RESET,
                               .on_host = true},
    [CAUSE_OFF_THE_BUS] = {.name = "off-the-bus",
                           .party = PARTY_HARDWARE,
                           .proof = PROOF_BY_NATURE,
                           .lasts = true,
                           .meaning = "the GPU has fallen off the PCI bus",
                           .next_step = "sudo dmesg | grep 'Xid.*79'; power-cycle the node",
                           .on_host = true},
    [CAUSE_POWER_CABLE] = {.name = "power-cable",
                           .party = PARTY_HARDWARE,
                           .proof = PROOF_BY_NATURE,
                           .meaning = "the GPU's power cables are not properly attached",
                           .next_step = "power the node off and reseat the GPU's power cables",
                           .on_host = true},
    [CAUSE_NEEDS_RESET] = {.name = "needs-reset",
                           .party = PARTY_HARDWARE,
                           .proof = PROOF_BY_NATURE,
                           .meaning = "the GPU cannot be used until it is reset",
                           .next_step = RESET,
                           .on_host = true},
    [CAUSE_FABRIC_ERROR] =
        {.name = "fabric-error",
         .party = PARTY_HARDWARE,
         .proof = PROOF_REPORTED,
         .meaning =
             "the GPU failed to join the NVLink fabric, or the fabric reports it as unhealthy",
         .next_step = "nvidia-smi -q | grep -A12 Fabric; then read Fabric Manager's log",
         .on_host = true,
         .tolerable = true},
    [CAUSE_XID] = {.name = "xid",
                   .party = PARTY_HARDWARE,
                   .proof = PROOF_REPORTED,
                   .lasts = true,
                   .meaning = "the driver raised an Xid during the test, or logged one since boot",
                   .next_step = "sudo dmesg | grep Xid",
                   .on_host = true,
                   .tolerable = true},
    [CAUSE_COUNTER] = {.name = "counter",
                       .party = PARTY_HARDWARE,
                       .proof = PROOF_REPORTED,
                       .lasts = true,
                       .meaning = "an error counter of a GPU or a port rose during the test",
                       .next_step = "nvidia-smi -q for a GPU; for a port, check its cable",
                       .tolerable = true},
    [CAUSE_CUDA_ERROR] = {.name = "cuda-error",
                          .party = PARTY_HARDWARE,
                          .meaning = "CUDA gave an error that has no row of its own",
                          .next_step = "nvidia-smi; sudo dmesg | grep NVRM",
                          .on_host = true},
    [CAUSE_CUBLAS_ERROR] = {.name = "cublas-error",
                            .party = PARTY_HARDWARE,
                            .meaning = "cuBLAS gave an error",
                            .next_step = "gpubench doctor"},

    /* Speed. */
    [CAUSE_SLOW] = {.name = "slow",
                    .party = PARTY_HARDWARE,
                    .meaning = "it is slower than comparable GPUs or nodes",
                    .next_step =
                        "compare its clocks, temperature and links with theirs: nvidia-smi -q",
                    .tolerable = true,
                    .measured_again = true},
    [CAUSE_BELOW_FLOOR] = {.name = "below-floor",
                           .party = PARTY_HARDWARE,
                           .meaning = "it is slower than the built-in floor or the criteria allow",
                           .next_step = "check its clocks and links with nvidia-smi -q; if it is "
                                        "slower by design, set a floor in the criteria",
                           .tolerable = true,
                           .measured_again = true},
    [CAUSE_THROTTLED] =
        {.name = "throttled",
         .party = PARTY_HARDWARE,
         .meaning = "heat or a hardware brake held the GPU's clocks down",
         .next_step =
             "check its cooling and power supply: nvidia-smi -q -d PERFORMANCE,TEMPERATURE",
         .tolerable = true,
         .measured_again = true},
    [CAUSE_DECAY] = {.name = "decay",
                     .party = PARTY_HARDWARE,
                     .meaning = "the GPU slowed down during the burn",
                     .next_step = "check its cooling",
                     .tolerable = true},
    [CAUSE_POWER_LIMIT] = {.name = "power-limit",
                           .party = PARTY_SETUP,
                           .proof = PROOF_NEVER,
                           .meaning = "the GPU's power limit is below its default",
                           .next_step = "sudo nvidia-smi -pl WATTS",
                           .on_host = true},
    [CAUSE_SLOW_LINK] = {.name = "slow-link",
                         .party = PARTY_HARDWARE,
                         .proof = PROOF_NEVER,
                         .meaning =
                             "one link or rail is slow, and both of its ends work well with others",
                         .next_step = "check the cables and switch ports between them"},
    [CAUSE_SCATTERED_PAIRS] =
        {.name = "fabric",
         .party = PARTY_HARDWARE,
         .meaning = "pairs of nodes are slow or do not finish, and no one node explains them",
         .next_step =
             "check the switches, their uplinks and the routing, and then test the pairs again"},
    [CAUSE_SWITCH] =
        {.name = "switch",
         .party = PARTY_HARDWARE,
         .tolerable = true,
         .meaning =
             "the nodes under a leaf switch cannot reach each other or the outside, or only slowly",
         .next_step =
             "check the switch's ports and uplinks, as with iblinkinfo, and then test again"},
    [CAUSE_BOUNDARY] =
        {.name = "boundary",
         .party = PARTY_HARDWARE,
         .meaning = "two groups of nodes each work by themselves, and hang or are slow together",
         .next_step = "check the switches and the routing between the two groups"},
    [CAUSE_COLLAPSE] = {.name = "collapse",
                        .party = PARTY_SETUP,
                        .tolerable = true,
                        .meaning = "in an imported sweep, the bus bandwidth at the largest size is "
                                   "under half of that at a smaller one",
                        .next_step = "look for congestion and retransmissions on the path, and "
                                     "repeat the sweep with NCCL_DEBUG=WARN"},

    /* What the node has. */
    [CAUSE_GPU_COUNT] = {.name = "gpu-count",
                         .party = PARTY_HARDWARE,
                         .meaning = "the node has fewer GPUs than expected",
                         .next_step = "compare nvidia-smi -L with lspci -d 10de:",
                         .tolerable = true},
    [CAUSE_MODEL] = {.name = "model",
                     .party = PARTY_SETUP,
                     .meaning = "the GPU is not of a model that the criteria allow",
                     .next_step = "replace the GPU, or add its model to the criteria"},
    [CAUSE_HOST_MEMORY] =
        {.name = "host-memory",
         .party = PARTY_HARDWARE,
         .meaning = "a NUMA node has less memory than on comparable hosts",
         .next_step = "compare numactl -H and sudo dmidecode -t memory with a sound host's",
         .tolerable = true},
    [CAUSE_NARROW_PCIE] = {.name = "narrow-pcie",
                           .party = PARTY_HARDWARE,
                           .meaning =
                               "the GPU's PCIe link never reached its full width or generation "
                               "under load, or is slower than on comparable nodes",
                           .next_step = "reseat the GPU or its riser; if the link is so by design, "
                                        "put \"tolerate\": [\"narrow-pcie\"] in the criteria",
                           .tolerable = true},
    [CAUSE_NVLINK_DOWN] = {.name = "nvlink-down",
                           .party = PARTY_HARDWARE,
                           .meaning = "the GPU has fewer active NVLinks than expected",
                           .next_step = "nvidia-smi nvlink -s",
                           .tolerable = true},
    [CAUSE_VERSION] = {.name = "version",
                       .party = PARTY_SETUP,
                       .meaning = "a version differs from the other nodes' or from the criteria",
                       .next_step = "install the same version on every node",
                       .tolerable = true},
    [CAUSE_VERSION_MISMATCH] = {.name = "version-mismatch",
                                .party = PARTY_SETUP,
                                .meaning = "doctor found a version that differs from most nodes'",
                                .next_step = "install the same version on every node"},

    /* NCCL and the network. */
    [CAUSE_NCCL_SETUP] = {.name = "nccl-setup",
                          .party = PARTY_SETUP,
                          .meaning = "NCCL gave a system error or refused a setting: a full "
                                     "/dev/shm, a wrong interface or a bad variable can cause this",
                          .next_step = "run again with NCCL_DEBUG=WARN"},
    [CAUSE_NCCL_ERROR] =
        {.name = "nccl-error",
         .party = PARTY_HARDWARE,
         .meaning = "NCCL gave another error, which may come from a peer",
         .next_step =
             "run again with NCCL_DEBUG=WARN; gpubench accept --tests pairs narrows it down"},
    [CAUSE_CONNECTION] =
        {.name = "connection",
         .party = PARTY_HARDWARE,
         .meaning = "on the CPU, a TCP connection to another node could not be made, or broke",
         .next_step = "check the link of --interface on both nodes, and any firewall"},
    [CAUSE_SHM] = {.name = "shm",
                   .party = PARTY_SETUP,
                   .meaning = "/dev/shm is too small for NCCL and MPS",
                   .next_step = "sudo mount -o remount,size=8G /dev/shm",
                   .next_step_in_container =
                       "docker run --shm-size=1g, or in Kubernetes an emptyDir of medium Memory"},
    [CAUSE_MEMLOCK] = {.name = "memlock",
                       .party = PARTY_SETUP,
                       .meaning = "too little memory may be locked for NCCL over InfiniBand",
                       .next_step = "ulimit -l unlimited; for good, '* - memlock unlimited' in "
                                    "/etc/security/limits.conf, or docker run --ulimit memlock=-1"},
    [CAUSE_PORT_COUNT] = {.name = "port-count",
                          .party = PARTY_HARDWARE,
                          .meaning = "fewer of the node's fabric ports are active than expected",
                          .next_step = "ibstat shows which port is down; check its cable",
                          .tolerable = true},
    [CAUSE_PORT_RATE] = {.name = "port-rate",
                         .party = PARTY_HARDWARE,
                         .meaning = "a port runs slower than the same port on other nodes",
                         .next_step = "ibstat shows its rate; check its cable",
                         .tolerable = true},
    [CAUSE_PORT_LOST] = {.name = "port-lost",
                         .party = PARTY_HARDWARE,
                         .proof = PROOF_REPORTED,
                         .lasts = true,
                         .meaning = "a port went down during the test",
                         .next_step = "check its cable",
                         .tolerable = true},
    [CAUSE_SOCKETS] =
        {.name = "sockets",
         .party = PARTY_SETUP,
         .proof = PROOF_NEVER,
         .meaning =
             "the node has an RDMA fabric, and NCCL used TCP sockets or other ports in its place",
         .next_step = "ibstat shows whether its ports are active; if so, check NCCL_IB_DISABLE, "
                      "NCCL_IB_HCA and NCCL_NET, and that "
                      "libibverbs and /dev/infiniband are there, in a container too",
         .tolerable = true},
    [CAUSE_NO_GPUDIRECT] =
        {.name = "no-gpudirect",
         .party = PARTY_SETUP,
         .proof = PROOF_NEVER,
         .meaning = "NCCL did not use GPUDirect RDMA, so its data passes through host memory",
         .next_step = "check nvidia-peermem or DMA-BUF, NCCL_NET_GDR_LEVEL, and that each GPU has "
                      "a NIC near it"},
    [CAUSE_RAIL_BELOW_PORT_RATE] = {.name = "rail-below-port-rate",
                                    .party = PARTY_HARDWARE,
                                    .proof = PROOF_NEVER,
                                    .meaning = "a rail carries far less than its ports' rate",
                                    .next_step = "check that rail's cables and switch"},

    /* What the node already knows. */
    [CAUSE_SXID] = {.name = "sxid",
                    .party = PARTY_HARDWARE,
                    .proof = PROOF_REPORTED,
                    .meaning = "an NVSwitch logged an error",
                    .next_step =
                        "sudo dmesg | grep SXid; after a fatal one, drain the node and reboot it",
                    .lasts = true,
                    .on_host = true,
                    .tolerable = true},
    [CAUSE_RECOVERY_ACTION] =
        {.name = "recovery-action",
         .party = PARTY_HARDWARE,
         .proof = PROOF_REPORTED,
         .meaning = "the driver says that the GPU needs a reset, a reboot or the like",
         .next_step = "drain the node, then: sudo nvidia-smi --gpu-reset",
         .on_host = true,
         .tolerable = true},
    [CAUSE_REMAPPED_ROWS] =
        {.name = "remapped-rows",
         .party = PARTY_HARDWARE,
         .proof = PROOF_REPORTED,
         .meaning = "the GPU has replaced rows of its memory after uncorrectable errors",
         .next_step =
             "nvidia-smi -q -d ROW_REMAPPER; have the GPU replaced if the count keeps rising",
         .tolerable = true},
    [CAUSE_SRAM_THRESHOLD] =
        {.name = "sram-threshold",
         .party = PARTY_HARDWARE,
         .proof = PROOF_REPORTED,
         .meaning = "the GPU has had more uncorrectable SRAM errors than NVIDIA allows",
         .next_step =
             "drain the node and have the GPU replaced; nvidia-smi -q -d ECC shows the counts",
         .tolerable = true},
    [CAUSE_ECC_OFF] = {.name = "ecc-off",
                       .party = PARTY_SETUP,
                       .proof = PROOF_NEVER,
                       .meaning = "ECC is switched off on a GPU that has it on by default",
                       .next_step = "sudo nvidia-smi -e 1, and reboot",
                       .on_host = true},
    [CAUSE_LINK_FLAPS] =
        {.name = "link-flaps",
         .party = PARTY_HARDWARE,
         .proof = PROOF_NEVER,
         .meaning = "before the test, a port went down more often than the node's other ports",
         .next_step = "check its cable; then reset its counters with perfquery -R"},
    [CAUSE_COUNTER_FULL] =
        {.name = "counter-full",
         .party = PARTY_HARDWARE,
         .proof = PROOF_NEVER,
         .meaning = "a port's error counter is at its highest value, and cannot rise",
         .next_step =
             "reset the port's counters with sudo perfquery -R -C ADAPTER -P PORT, and test again"},
    [CAUSE_RETRANSMITS] =
        {.name = "retransmits",
         .party = PARTY_HARDWARE,
         .proof = PROOF_NEVER,
         .meaning = "a port retried or dropped far more packets than the others",
         .next_step =
             "check its cable and its switch port, and on RoCE, their PFC and ECN settings"},
    [CAUSE_ADAPTER_PCIE] =
        {.name = "adapter-pcie",
         .party = PARTY_HARDWARE,
         .proof = PROOF_NEVER,
         .meaning = "an RDMA adapter's PCIe link is narrower or slower than it can be",
         .next_step =
             "reseat the adapter or its riser, and check what its slot can do: sudo lspci -vv"},
    [CAUSE_FIRMWARE] =
        {.name = "firmware",
         .party = PARTY_SETUP,
         .proof = PROOF_NEVER,
         .meaning =
             "a GPU's VBIOS or an adapter's firmware differs from that of most others of its kind",
         .next_step = "have the same version installed on all of them"},
    [CAUSE_ACS] = {.name = "acs",
                   .party = PARTY_SETUP,
                   .proof = PROOF_NEVER,
                   .meaning = "PCIe Access Control Services send GPUDirect traffic through the CPU",
                   .next_step = "turn ACS off in the BIOS, or until the next boot, for each port: "
                                "sudo setpci -s PORT ECAP_ACS+0x6.w=0000",
                   .on_host = true},
    [CAUSE_IOMMU] =
        {.name = "iommu",
         .party = PARTY_SETUP,
         .proof = PROOF_NEVER,
         .meaning = "on bare metal, an IOMMU translates the addresses of GPUs or RDMA adapters",
         .next_step = "boot with iommu=pt, or turn the IOMMU off",
         .on_host = true},

    /* Gaps in the test. */
    [CAUSE_NOT_RUN] = {.name = "not-run",
                       .party = PARTY_JOB,
                       .meaning = "a required test did not run",
                       .next_step =
                           "remove the reason that is given, or name fewer tests with --tests"},
    [CAUSE_NETWORK_UNKNOWN] =
        {.name = "network-unknown",
         .party = PARTY_JOB,
         .meaning = "NCCL's log did not say which network or adapter it used",
         .proof = PROOF_NEVER,
         .tolerable = true,
         .next_step =
             "run again with NCCL_DEBUG=INFO, and look for \"Using network\" and \"via NET\""},
    [CAUSE_CUT_SHORT] = {.name = "cut-short",
                         .party = PARTY_SETUP,
                         .proof = PROOF_NEVER,
                         .meaning = "an imported log ends before its run does, and shows no error: "
                                    "the run hung, or was ended, or the log is not whole",
                         .next_step = "repeat the run, with NCCL_DEBUG=WARN"},
    [CAUSE_RAILS_APART] = {.name = "rails-apart",
                           .party = PARTY_SETUP,
                           .proof = PROOF_NEVER,
                           .tolerable = true,
                           .meaning = "none of a lone node's adapters reached another, as on a "
                                      "fabric that does not join its rails",
                           .next_step =
                               "test it beside a sound node; if the rails are apart by design, put "
                               "\"tolerate\": [\"rails-apart\"] in the criteria"},
    [CAUSE_SWITCH_UNKNOWN] =
        {.name = "switch-unknown",
         .party = PARTY_JOB,
         .meaning = "the map of the switches lacks this node",
         .next_step = "add it to the file of --fabric, by its host name or its name in Slurm"},
    [CAUSE_PARTLY_PAIRED] = {.name = "partly-paired",
                             .party = PARTY_JOB,
                             .meaning = "only some of the node's GPUs worked in a pair of nodes",
                             .next_step = "pair it with a node of its own size"},
    [CAUSE_DUPLICATE_HOST] =
        {.name = "duplicate-host",
         .party = PARTY_JOB,
         .meaning =
             "several machines have the same host name, so their results cannot be told apart",
         .next_step = "give each machine or container a host name of its own"},
};

enum cause cause_named(const char *name)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (strcmp(causes[cause].name, name) == 0)
            return cause;
    return CAUSE_NONE;
}

bool cause_is_nodes_fault(enum cause cause)
{
    return causes[cause].party == PARTY_HARDWARE || causes[cause].party == PARTY_SETUP;
}
