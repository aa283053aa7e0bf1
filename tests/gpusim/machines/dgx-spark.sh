# shellcheck shell=bash disable=SC2034
# DGX Spark. The GPU shares the CPU's memory, and NVML has no figures for it.
model='NVIDIA GB10' device_id=0x2e12 gpu_count=1
facts='capability=121 integrated lanes=16 wired-lanes=1 no-nvlink no-fabric'
adapters 2 rocep Ethernet 200
